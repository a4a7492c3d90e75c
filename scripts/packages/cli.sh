# Builds the program: dist/paidhook for this machine, and an archive in dist/cli for each portable target.
# shellcheck shell=bash
source "$(dirname "$0")/../native.sh"

targets=$(targets_of cli)
for target in $targets; do
  [[ $target != "$HOST" ]] || put_binary "$target" cli "$DIST/paidhook"
  ! is_local || continue
  folder=$(scratch)/paidhook-$VERSION-$target
  put_binary "$target" cli "$folder/paidhook"
  cp "$ROOT"/LICENSE-* "$ROOT/deploy/paidhook.service" "$folder"
  archive "$folder" "$DIST/cli/${folder##*/}.tar.gz"
done
