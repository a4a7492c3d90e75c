# Runs one processor's artefacts on a real glibc 2.28. Source it.
# shellcheck shell=bash

# test_on_oldest_glibc PROCESSOR EMULATOR...
test_on_oldest_glibc() {
  local processor=$1 target=$1-unknown-linux-gnu gcc libraries unwinder python bun
  gcc=$(gnu_tool "$processor" gcc)
  libraries=$("$gcc" -print-sysroot)/lib64
  unwinder=$("$gcc" -print-file-name=libgcc_s.so.1)
  local run=("${@:2}" "$libraries/ld-$GLIBC_FLOOR.so" --inhibit-cache --library-path "$libraries:${unwinder%/*}")

  step "$processor: the program"
  tar -xzf "$DIST/cli/paidhook-$VERSION-$target.tar.gz" --strip-components 1
  demo "${run[@]}" ./paidhook

  step "$processor: the wheel"
  python=("${run[@]}" "$(conda_python "$processor" 3.15 cp315)")
  same "glibc $GLIBC_FLOOR" "$("${python[@]}" -c 'import os; print(os.confstr("CS_GNU_LIBC_VERSION"))')"
  install_wheel --platform "manylinux_2_28_$processor"
  main_job "${python[@]}" "$JOB/job.py"
  install_pytest
  "${python[@]}" -m pytest -q -p no:cacheprovider --assert=plain "$PYTHON_TESTS/test_vectors.py"

  step "$processor: the addon, in Bun, which npm has for both processors"
  npm_install "$DIST/paidhook-$VERSION.tgz"
  bun=$(node -p "require('$ROOT/bindings-node/test/package-lock.json').packages['node_modules/bun'].version")
  tar -xzf "$(npm pack --silent "@oven/bun-linux-${processor/x86_64/x64}@$bun")" --strip-components 2 package/bin/bun
  DO_NOT_TRACK=1 main_job "${run[@]}" ./bun --no-install job.mjs

  step "$processor: the Go module"
  go_project
  CC=$gcc CGO_ENABLED=1 GOARCH=$(sed 's/x86_64/amd64/; s/aarch64/arm64/' <<<"$processor") go build -o shop .
  main_job "${run[@]}" ./shop

  step "$processor: the library of the Composer package, from C"
  tar -xzf "$DIST/php/paidhook-$VERSION.tar.gz" --strip-components 3 "paidhook/native/linux-$processor"
  "$gcc" -pthread -I"$ROOT/bindings-c/include" "$ROOT/bindings-c/tests/drive.c" ./libpaidhook_c.so -o drive
  "${run[@]}" ./drive sqlite:drive.db

  step "$processor: the library of the jar, which is only loaded"
  unzip -qj "$DIST/jvm-classpath/paidhook-$VERSION.jar" "paidhook/native/linux-$processor/*.so"
  "${python[@]}" -c 'import ctypes, os; ctypes.CDLL("./libpaidhook_jvm.so", os.RTLD_NOW)'
}
