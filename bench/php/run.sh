# Times the PHP package beside hand-written PHP, in one process and through nginx and PHP-FPM.
# shellcheck shell=bash
source "$(dirname "$0")/../../scripts/lib.sh"
source "$ROOT/bindings-php/tests/project.sh"

need_apt php-sqlite3 php-pgsql
enter_php_project
# OPcache ignores a file for two seconds after it changes.
cp --preserve=timestamps "$ROOT"/bench/php/public/*.php public
# PHP-FPM has the optimiser on, and the command line does not.
php=(php -d opcache.enable_cli=1 -d opcache.file_update_protection=0)
"${php[@]}" "$ROOT/bench/php/stateless.php"
python3 "$ROOT/bench/stores.py" "${php[@]}" "$ROOT/bench/php/durable.php"
