# Builds the Go module, with each target's native library inside, in dist/go.
# shellcheck shell=bash
source "$(dirname "$0")/../native.sh"

targets=$(targets_of go)
need_apt binutils

module=$(scratch)/paidhook
mkdir "$module"
cd "$ROOT/bindings-go" || exit
find . -maxdepth 1 -name '*.go' ! -name '*_test.go' -exec cp -t "$module" {} +
cp go.mod "$ROOT/bindings-c/include/paidhook.h" "$ROOT"/LICENSE-* "$module"
cp "$ROOT/docs/go.md" "$module/README.md"

# Go links the .syso file whose name has the target's platform. This one object holds only what the
# ABI reaches and exports only the ABI, so that another SQLite or Rust library in the program
# neither clashes with it nor replaces a part of it.
mapfile -t exports < <(grep -oP '\bpaidhook_\w+(?=\()' paidhook.h)
library=$(scratch)/library.a
for target in $targets; do
  object=$module/paidhook_linux_$(sed 's/^x86_64.*/amd64/; s/^aarch64.*/arm64/' <<<"$target").syso
  put_binary "$target" go "$library"
  "$(binary_tool "$target" ld)" --relocatable --gc-sections --force-group-allocation --strip-debug \
    "${exports[@]/#/--require-defined=}" -o "$object" "$library"
  "$(binary_tool "$target" objcopy)" --remove-section='.llvm*' --strip-unneeded \
    "${exports[@]/#/--keep-global-symbol=}" "$object"
done
archive "$module" "$DIST/go/paidhook-$VERSION.tar.gz"
