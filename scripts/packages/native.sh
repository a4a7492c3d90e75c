# Compiles each target's libraries and program with one call of cargo, into dist/native/TARGET.
# shellcheck shell=bash
source "$(dirname "$0")/../native.sh"

for target in $TARGETS; do
  crates=()
  for part in $(parts_for "$target"); do crates+=("$(crate_of "$part")"); done
  with_toolchain "$target" build "${crates[@]}"
  for part in $(parts_for "$target"); do
    file=$(file_of "$target" "$part")
    finish "$target" "$part" "$CROSS/$target/release/$file" "$DIST/native/$target/$file"
  done
done
