# Shared by tests/run, scripts/package and bench/run. Source it.
# shellcheck shell=bash

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
DIST=$ROOT/dist
TOOLS=${PAIDHOOK_TOOLS:-$ROOT/.tools}
VERSION=$(sed -n 's/^version = "\(.*\)"/\1/p' "$ROOT/Cargo.toml")
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$ROOT/target}
RELEASE=$CARGO_TARGET_DIR/release
# Without these, PyO3 is compiled again whenever the PATH changes.
export PYO3_BUILD_EXTENSION_MODULE=1 PYO3_CONFIG_FILE=$ROOT/bindings-python/pyo3-config.txt
export ROOT DIST TOOLS VERSION RELEASE
mkdir -p "$DIST" "$TOOLS"

step() { printf '\n== %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }

# need_apt PACKAGE...: installs the Debian packages that are missing. Elsewhere it only names them.
need_apt() {
  local missing=() package as_root=()
  if ! command -v apt-get >/dev/null; then
    printf "note: this needs what Debian calls: %s\n" "$*" >&2
    return
  fi
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_conda NAME ARGUMENT...: makes $TOOLS/NAME from conda-forge packages, once.
need_conda() {
  local prefix=$TOOLS/$1
  shift
  [[ -e $prefix/.complete ]] && return
  command -v micromamba >/dev/null || fail "micromamba is needed to install: $*"
  micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2 || fail "these did not install: $*"
  touch "$prefix/.complete"
}

# need_python PACKAGE...: installs Python tools into one virtualenv, and puts it on the PATH.
need_python() {
  local programs=$TOOLS/python/bin
  [[ ${OS:-} != Windows_NT ]] || programs=$TOOLS/python/Scripts
  if [[ ! -x $programs/pip ]]; then
    # Debian splits this off from its Python.
    python3 -c 'import ensurepip' 2>/dev/null || need_apt python3-venv
    python3 -m venv "$TOOLS/python"
  fi
  export PATH=$programs:$PATH
  (($# == 0)) || pip install -q --disable-pip-version-check "$@" >&2
}

# build CRATE...: builds into $RELEASE.
build() {
  (cd "$ROOT" && cargo build --release --locked "${@/#/--package=}" >&2)
}

# scratch: prints a new folder outside the checkout, which goes when the run ends.
scratch() { mktemp -d "$PAIDHOOK_SCRATCH/XXXXXX"; }

# archive FOLDER FILE: packs a folder, under its own name.
archive() {
  mkdir -p "$(dirname "$2")"
  tar -czf "$2" -C "$(dirname "$1")" "$(basename "$1")"
}

# on_exit COMMAND: runs it when this shell ends, before those registered earlier.
on_exit() {
  EXIT_COMMANDS="{ $1; } || true; ${EXIT_COMMANDS:-}"
  trap 'eval "$EXIT_COMMANDS"' EXIT
}

if [[ -z ${PAIDHOOK_SCRATCH:-} ]]; then
  PAIDHOOK_SCRATCH=$(mktemp -d -t paidhook.XXXXXX)
  # Servers that drop root must reach their folders.
  chmod 755 "$PAIDHOOK_SCRATCH"
  export PAIDHOOK_SCRATCH
  on_exit 'rm -rf "$PAIDHOOK_SCRATCH"'
fi

# need_postgres: starts PostgreSQL and PgBouncer on private loopback ports until this shell ends.
# It exports PAIDHOOK_TEST_POSTGRES and PAIDHOOK_TEST_PGBOUNCER, the URLs of the database `postgres`
# for a user who can create others. Any database name works in either URL.
need_postgres() {
  [[ -z ${PAIDHOOK_TEST_POSTGRES:-} ]] || return 0
  need_apt postgresql pgbouncer openssl
  PAIDHOOK_TEST_CLUSTER=$(scratch)
  on_exit '"$ROOT/scripts/postgres" stop "$PAIDHOOK_TEST_CLUSTER"'
  read -r PAIDHOOK_TEST_POSTGRES PAIDHOOK_TEST_PGBOUNCER < <("$ROOT/scripts/postgres" create "$PAIDHOOK_TEST_CLUSTER")
  export PAIDHOOK_TEST_CLUSTER PAIDHOOK_TEST_POSTGRES PAIDHOOK_TEST_PGBOUNCER
}

# check_parts "KNOWN..." GIVEN...: fails on a part that is not known.
check_parts() {
  local known=$1 part
  shift
  for part; do
    [[ " $known " == *" $part "* ]] || fail "unknown part '$part'; the parts are: $known"
  done
}

# choose_parts "KNOWN..." GIVEN...: sets PARTS to the given parts, or to all if none is given.
choose_parts() {
  check_parts "$@"
  # shellcheck disable=SC2034 # the caller reads it
  read -ra PARTS <<<"$( (($# > 1)) && echo "${*:2}" || echo "$1")"
}

# run_parts FOLDER: runs the script of each chosen part, sets TIMINGS, and then fails if any did.
run_parts() {
  local part started failed=
  TIMINGS=
  for part in "${PARTS[@]}"; do
    step "test $part"
    started=$SECONDS
    bash "$1/$part.sh" || failed+=" $part"
    TIMINGS+="${TIMINGS:+, }$part $((SECONDS - started)) s"
  done
  [[ -z $failed ]] || fail "these parts failed:$failed ($TIMINGS)"
}
