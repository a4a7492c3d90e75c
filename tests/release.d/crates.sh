# Packages the crates that can be published, and builds each from its archive.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

need_apt jq
# Cargo takes a packaged crate of a version that it has built for unchanged, so nothing is reused.
export CARGO_TARGET_DIR=$PWD
cd "$ROOT" || exit
mapfile -t crates < <(cargo metadata --no-deps --format-version 1 | jq -r '.packages[] | select(.publish != []) | .name')
CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0 cargo package --quiet --locked --allow-dirty "${crates[@]/#/--package=}"
for crate in "${crates[@]}"; do
  tar -tzf "$CARGO_TARGET_DIR/package/$crate-$VERSION.crate" "$crate-$VERSION"/{LICENSE-MIT,LICENSE-APACHE,README.md} >/dev/null
done
