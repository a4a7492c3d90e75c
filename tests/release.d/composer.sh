# Runs the main job in a Composer project.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

need_apt php-cli composer
echo '{"repositories": {"packagist.org": false}}' >composer.json
COMPOSER_ALLOW_SUPERUSER=1 COMPOSER_NO_INTERACTION=1 COMPOSER_HOME=$(scratch) follow_guide php
main_job php "$JOB/job.php"
