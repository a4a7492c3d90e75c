# shellcheck shell=bash
source "$(dirname "$0")/../../scripts/lib.sh"

need_postgres
build paidhook-bench
"$RELEASE/paidhook-bench" stateless other_providers inbox sweep
