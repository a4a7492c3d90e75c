# Shows that the checks of glibc, versions and licences can fail.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

need_apt gcc libc6-dev
need_conda linters actionlint=1.7 cargo-deny=0.19

# refuses MESSAGE COMMAND...
refuses() {
  local output
  ! output=$("${@:2}" 2>&1) || fail "this passed: ${*:2}"
  [[ $output == *"$1"* ]] || fail "expected '$1', but got: $output"
}

# gettid came with glibc 2.30.
echo 'int gettid(void); int new(void) { return gettid(); }' >new.c
echo 'int getpid(void); int old(void) { return getpid(); }' >old.c
for age in new old; do
  gcc -shared -fPIC $age.c -o $age.so
  gcc -c -fPIC $age.c -o $age.syso
done
gcc -shared -fPIC old.c -Wl,-rpath,/opt/build -o rpath.so
python3 -m zipfile -c new.whl old.so new.so
tar -czf new.tar.gz old.syso new.syso

check=$ROOT/scripts/check-glibc
"$check" old.so old.syso
refuses "new.so in new.whl needs glibc 2.30" "$check" new.whl
refuses "new.syso in new.tar.gz does not link" "$check" new.tar.gz
refuses "looks for libraries" "$check" rpath.so
refuses "no Linux binary" "$check" old.c

git clone -q "$ROOT" clone
cd clone || exit
export PAIDHOOK_TOOLS=$TOOLS
scripts/check-version "v$VERSION"
refuses "the tag: 9.9.9" scripts/check-version v9.9.9

# changed FILE SED_SCRIPT MESSAGE COMMAND...
changed() {
  sed -i "$2" "$1"
  refuses "${@:3}"
  git checkout -q .
}
changed bindings-node/Cargo.toml 's/^version.workspace.*/version = "9.9.9"/' "paidhook-node: 9.9.9" scripts/check-version
changed bindings-php/composer.json '1a "version": "9.9.9",' "composer.json: 9.9.9" scripts/check-version
changed docs/go.md "s/$VERSION/9.9.9/" docs/go.md scripts/check-version
changed CHANGELOG.md "s/$VERSION/9.9.9/" "CHANGELOG.md: 9.9.9" scripts/check-version
changed bindings-c/Cargo.toml 's/^license.workspace.*/license = "GPL-3.0-only"/' rejected \
  "$TOOLS/linters/bin/cargo-deny" --workspace check licenses
