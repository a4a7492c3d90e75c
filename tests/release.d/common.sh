# Shared by the parts of tests/release, each of which starts in an empty folder outside the checkout.
# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/native.sh"

JOB=$ROOT/tests/release.d/job
PYTHON_TESTS=$ROOT/bindings-python/tests
cd "$(scratch)" || exit

# same EXPECTED ACTUAL
same() { [[ $1 == "$2" ]] || fail "expected '$1', but got '$2'"; }

# with_webhook COMMAND...: runs it with a new inbox, and a Stripe webhook that OpenSSL has signed.
with_webhook() {
  local now secret=whsec_release body mac
  now=$(date +%s)
  body=$(<"$JOB/webhook.json")
  mac=$(printf '%s.%s' "$now" "$body" | openssl dgst -sha256 -hmac $secret)
  INBOX=sqlite:inbox-$now-$RANDOM.db SECRET=$secret BODY=$body SIGNATURE=t=$now,v1=${mac##* } "$@"
}

# main_job COMMAND...: it must expect an order, receive its webhook twice, work, and ship once.
main_job() {
  local output
  output=$(with_webhook "$@")
  same "200 stored,200 duplicate,ship A-1,fulfilled" "$(tr -d '\r' <<<"$output" | paste -sd, -)"
}

# demo COMMAND...: runs the program's demo, which fails unless each paid order ships once.
demo() {
  same "paidhook $VERSION" "$("$@" --version)"
  "$@" demo | grep 'was fulfilled once'
}

# conda_python PROCESSOR VERSION ABI: prints the path of a Python that runs on the oldest glibc.
conda_python() {
  CONDA_OVERRIDE_GLIBC=$GLIBC_FLOOR need_conda "python-$1-$3" --platform "linux-${1/x86_64/64}" \
    --no-pyc "python=$2" "python_abi=*=*_$3"
  echo "$TOOLS/python-$1-$3/bin/python$2"
}

# pip_install ARGUMENT...: installs into a folder that `python3` then imports from.
pip_install() {
  python3 -m pip --version >/dev/null 2>&1 || need_apt python3-pip
  python3 -m pip install -q --disable-pip-version-check --root-user-action=ignore --no-compile --target site "$@"
  export PYTHONPATH=$PWD/site
}

# install_wheel PIP_ARGUMENT...: lets pip choose among the wheels.
install_wheel() {
  pip_install --no-index --only-binary :all: --find-links "$DIST/python" "$@" "paidhook==$VERSION"
}

# install_pytest: it is pure Python, so every interpreter can use the one copy.
install_pytest() { pip_install "$(grep ^pytest "$PYTHON_TESTS/requirements.txt")"; }

# npm_install TARBALL...: makes this folder a project, with nothing else installed.
npm_install() {
  echo '{"type": "module"}' >package.json
  npm install --offline --cache="$(scratch)" --no-audit --no-fund --loglevel=error "$@" >&2
  cp "$JOB/job.mjs" .
}

# follow_guide LANGUAGE: runs the install commands of its guide, which come first on the page.
follow_guide() {
  awk '/^```sh$/ { found = 1; next } found && /^```$/ { exit } found' "$ROOT/docs/$1.md" |
    PAIDHOOK=${PAIDHOOK:-$ROOT} bash -eu >&2
}

# go_project: makes this folder a module that uses the package.
go_project() {
  go mod init shop 2>/dev/null
  follow_guide go
  cp "$JOB/job.go" .
}

# from_source CRATE...: makes the next build compile these crates of another copy of the source, and
# reuse all else. Cargo takes every copy for the same crates, and judges by file times alone.
from_source() {
  local forget="(cd \"\$ROOT\" && cargo clean -q --release ${*/#/--package=paidhook-})"
  eval "$forget"
  on_exit "$forget"
}

# pip_from_source REQUIREMENT
pip_from_source() {
  from_source core inbox bridge python
  # PyO3 must ask the interpreter how to build, as it does on a merchant's machine.
  unset PYO3_CONFIG_FILE PYO3_BUILD_EXTENSION_MODULE
  pip_install --no-cache-dir "$1"
  main_job python3 "$JOB/job.py"
}
