# Runs the main job after following the Node guide from a new clone.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

from_source core inbox bridge node
forget_wasm() (
  cd "$ROOT" && cargo clean -q --target wasm32-unknown-unknown --profile wasm --package=paidhook-{core,bridge,node}
)
forget_wasm
on_exit forget_wasm
clone=$(scratch)
git clone -q "$ROOT" "$clone"
echo '{"type": "module"}' >package.json
PAIDHOOK=$clone PAIDHOOK_TOOLS=$TOOLS PAIDHOOK_SCRATCH=$(scratch) follow_guide node
cp "$JOB/job.mjs" .
main_job node job.mjs
