# Builds dist/paidhook-VERSION.tgz, which installs by itself, and the registry's tarballs in dist/npm.
# shellcheck shell=bash
source "$(dirname "$0")/../native.sh"

binaries=$(scratch)
targets=$(targets_of node)
for target in $targets; do
  processor=$(sed 's/^x86_64.*/x64/; s/^aarch64.*/arm64/' <<<"$target")
  case $target in
  *-linux-*) platform=linux-$processor-${target##*-} ;;
  *-darwin) platform=darwin-$processor ;;
  *) platform=win32-$processor ;;
  esac
  put_binary "$target" node "$binaries/$platform.node"
done

# PAIDHOOK_SKIP_WASM=1 leaves out the edge build, for work that needs only the addon.
[[ -n ${PAIDHOOK_SKIP_WASM:-} ]] || (
  need_apt clang llvm
  need_rust_target wasm32-unknown-unknown
  CC_wasm32_unknown_unknown=clang AR_wasm32_unknown_unknown=llvm-ar CARGO_INCREMENTAL=0 \
    cargo rustc --locked --manifest-path "$ROOT/bindings-node/Cargo.toml" \
    --target wasm32-unknown-unknown --profile wasm -- -C link-arg=--compress-relocations >&2
  cp "$CARGO_TARGET_DIR/wasm32-unknown-unknown/wasm/paidhook_node.wasm" "$binaries/paidhook.wasm"
)

cd "$ROOT/bindings-node" || exit
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --loglevel=error >&2
rm -rf "$DIST/npm"
node pack.mjs "$VERSION" "$binaries" "$DIST"
