# Compiles for the targets that scripts/package chose, which are Rust target triples. Source it.
# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

GLIBC_FLOOR=2.28
CROSS=$CARGO_TARGET_DIR/cross
HOST=$(rustc --print host-tuple)
# shellcheck disable=SC2034 # the callers read it
TARGETS=${PAIDHOOK_TARGETS:-$HOST}

# is_local: whether the build is for this machine alone, with its own compilers, in $RELEASE.
is_local() { [[ -z ${PAIDHOOK_TARGETS:-} ]]; }

# need_rust_target TARGET: installs Rust's standard library for it.
need_rust_target() {
  [[ -d $(rustc --print target-libdir --target "$1") ]] || rustup target add "$1" >&2
}

# gnu_tool PROCESSOR NAME: prints the path of a compiler or binary tool that targets the oldest glibc.
gnu_tool() {
  local platform=linux-${1/x86_64/64} prefix=$TOOLS/gcc-$1
  if [[ ! -e $prefix/.complete ]]; then
    need_conda "gcc-$1" "gcc_impl_$platform>=15" "sysroot_$platform=$GLIBC_FLOOR" || exit
    # Conda's compiler would make every binary look for libraries in this folder.
    sed -i 's/%{!static:-rpath [^}]*}//' "$prefix"/lib/gcc/*/*/specs
  fi
  echo "$prefix/bin/$1-conda-linux-gnu-$2"
}

# binary_tool TARGET NAME: prints the `strip`, `ld` or `objcopy` that reads the target's files.
binary_tool() {
  if ! is_local && [[ $1 == *-linux-gnu ]]; then gnu_tool "${1%%-*}" "$2"; else echo "$2"; fi
}

# with_toolchain TARGET COMMAND...: runs cargo or maturin so that it builds for the target.
with_toolchain() (
  is_local || export CARGO_BUILD_TARGET=$1 CARGO_TARGET_DIR=$CROSS
  case ${CARGO_BUILD_TARGET:-} in
  *-linux-gnu)
    need_rust_target "$1"
    # Both are always set, so that the two targets share their build scripts and macros.
    for processor in x86_64 aarch64; do
      gcc=$(gnu_tool $processor gcc)
      export "CC_${processor}_unknown_linux_gnu=$gcc" "AR_${processor}_unknown_linux_gnu=${gcc%gcc}ar" \
        "CARGO_TARGET_${processor^^}_UNKNOWN_LINUX_GNU_LINKER=$gcc"
    done
    # The merchant's linker links the Go module, and an older one turns a relaxable `push` into a jump.
    export CFLAGS_x86_64_unknown_linux_gnu=-Wa,-mrelax-relocations=no
    ;;
  *-windows-msvc) export RUSTFLAGS='-C target-feature=+crt-static' ;;
  esac
  # On Windows, PyO3 must learn the name of a library to link.
  [[ $1 != *-windows-msvc ]] || unset PYO3_CONFIG_FILE
  # Otherwise Rust makes no shared library for musl.
  [[ $1 != *-musl ]] || export RUSTFLAGS='-C target-feature=-crt-static'
  cd "$ROOT" && "${@:2}" >&2
)

# parts_for TARGET: prints the parts, other than python, that hold a binary for the target.
parts_for() {
  case $1 in
  *-linux-gnu) echo node jvm php go cli ;;
  *-linux-musl) echo node cli ;;
  *-apple-darwin) echo node jvm cli ;;
  *-windows-msvc) echo node jvm ;;
  *) fail "unknown target '$1'; docs/platforms.md lists them" ;;
  esac
}

# targets_of PART: prints the chosen targets that the part is built for, and fails if there is none.
targets_of() {
  local target found=
  for target in $TARGETS; do
    [[ " $(parts_for "$target") " != *" $1 "* ]] || found+=" $target"
  done
  [[ -n $found ]] || fail "the part '$1' is not built for $TARGETS; see docs/platforms.md"
  echo "$found"
}

crate_of() {
  case $1 in
  cli) echo paidhook ;;
  php | go) echo paidhook-c ;;
  *) echo "paidhook-$1" ;;
  esac
}

# file_of TARGET PART: prints the name that cargo gives the part's binary.
file_of() {
  local name
  name=$(crate_of "$2" | tr - _)
  case $2-$1 in
  cli-*) echo "$name" ;;
  go-*) echo "lib$name.a" ;;
  *-darwin) echo "lib$name.dylib" ;;
  *-msvc) echo "$name.dll" ;;
  *) echo "lib$name.so" ;;
  esac
}

# finish TARGET PART FROM TO: copies a binary, without the symbols that a library does not need.
finish() {
  mkdir -p "$(dirname "$4")"
  case $2-$1 in
  cli-* | go-* | *-msvc) install -m 755 "$3" "$4" ;;
  *) "$(binary_tool "$1" strip)" -x -o "$4" "$3" ;;
  esac
}

# put_binary TARGET PART TO: puts the part's binary there. Only a local one is compiled now, because
# the part `native` has left the others in dist/native.
put_binary() {
  local file
  file=$(file_of "$1" "$2")
  if is_local; then
    with_toolchain "$1" build "$(crate_of "$2")"
    finish "$1" "$2" "$RELEASE/$file" "$3"
  else
    mkdir -p "$(dirname "$3")"
    install -m 755 "$DIST/native/$1/$file" "$3"
  fi
}
