# Builds everything, and checks that each archive has its binaries and licences.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

"$ROOT/scripts/package"
rm -f "$DIST/.holds-quick-builds"

# holds ARCHIVE NAME...: each name must end a path in the archive.
holds() {
  local paths name
  case $1 in
  *.whl | *.jar) paths=$(unzip -Z1 "$DIST/$1") ;;
  *) paths=$(tar -tzf "$DIST/$1") ;;
  esac
  for name in "${@:2}" LICENSE-{MIT,APACHE,THIRD-PARTY}; do
    grep -q "/$name\$" <<<"$paths" || fail "$1 has no $name"
  done
}

for processor in x86_64 aarch64; do
  holds "python/paidhook-$VERSION-cp315-abi3.abi3t-manylinux_2_28_$processor.whl" "_native.abi3t-$processor-linux-gnu.so"
  holds "cli/paidhook-$VERSION-$processor-unknown-linux-gnu.tar.gz" paidhook
done
holds "npm/paidhook-$VERSION.tgz" paidhook.wasm
holds "npm/paidhook-linux-x64-gnu-$VERSION.tgz" paidhook.node
holds "npm/paidhook-linux-arm64-gnu-$VERSION.tgz" paidhook.node
holds "paidhook-$VERSION.tgz" paidhook.wasm paidhook-linux-{x64,arm64}-gnu/paidhook.node
holds "maven/paidhook/paidhook/$VERSION/paidhook-$VERSION.jar" linux-{x86_64,aarch64}/libpaidhook_jvm.so
holds "php/paidhook-$VERSION.tar.gz" linux-{x86_64,aarch64}/libpaidhook_c.so
holds "go/paidhook-$VERSION.tar.gz" paidhook_linux_{amd64,arm64}.syso
