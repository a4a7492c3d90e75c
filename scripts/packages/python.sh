# Builds this machine's wheel in dist, and the portable ones and the source distribution in dist/python.
# shellcheck shell=bash
source "$(dirname "$0")/../native.sh"

cd "$ROOT" || exit
need_python 'maturin>=1.17.3,<2'
rm -f "$DIST"/paidhook-*.whl
if is_local; then
  with_toolchain "$HOST" maturin build --release --locked --out "$DIST"
  exit
fi

maturin sdist --out "$DIST/python"
for target in $TARGETS; do
  wheels=$(scratch)
  maturin=(maturin build --release --locked --target "$target" --out "$wheels")
  case $target in
  *-linux-gnu) maturin+=(--compatibility "manylinux_${GLIBC_FLOOR/./_}" --strip) ;;
  *-linux-musl) maturin+=(--compatibility musllinux_1_2 --strip) ;;
  esac
  with_toolchain "$target" "${maturin[@]}"
  [[ $target != "$HOST" ]] || cp "$wheels"/*.whl "$DIST"
  cp "$wheels"/*.whl "$DIST/python"
done
