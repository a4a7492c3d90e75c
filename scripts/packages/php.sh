# Builds the Composer package, with each target's native library inside, in dist/php.
# shellcheck shell=bash
source "$(dirname "$0")/../native.sh"

targets=$(targets_of php)
need_apt php-cli binutils

package=$(scratch)/paidhook
for target in $targets; do
  put_binary "$target" php "$package/native/linux-${target%%-*}/libpaidhook_c.so"
done
cd "$ROOT/bindings-php" || exit
cp -r src preload.php "$ROOT"/LICENSE-* "$package"
cp "$ROOT/docs/php.md" "$package/README.md"
# An archive has no tag from which Composer could take the version.
sed "/\"name\":/a\\    \"version\": \"$VERSION\"," composer.json >"$package/composer.json"
php declarations.php "$ROOT/bindings-c/include/paidhook.h" >"$package/src/Internal/Declarations.php"
archive "$package" "$DIST/php/paidhook-$VERSION.tar.gz"
