# From a signed delivery to a completed handler on PostgreSQL, beside pg-boss and graphile-worker.
# shellcheck shell=bash
source "$(dirname "$0")/../../scripts/lib.sh"
source "$ROOT/bindings-node/project.sh"

"$ROOT/scripts/package" node >&2
project=$(node_project bench/queues)
cp "$ROOT/bench/node/common.js" "$project"
cd "$project" || exit
node queues.js
