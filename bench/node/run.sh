# Node and WebAssembly beside node:crypto, Web Crypto, Stripe's SDK and hand-written inboxes.
# shellcheck shell=bash
source "$(dirname "$0")/../../scripts/lib.sh"
source "$ROOT/bindings-node/project.sh"

"$ROOT/scripts/package" node >&2
project=$(node_project bench/node)
cd "$project" || exit

node stateless.js Node
node stateless.js wasm
node served.js
python3 "$ROOT/bench/stores.py" node durable.js
