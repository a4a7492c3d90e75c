# Runs the main job in a stock Next.js app that webpack built. tests/run covers Turbopack.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

source "$ROOT/bindings-node/project.sh"

project=$(node_project examples/nextjs-shop)
cd "$project" || exit
rm -r app lib
mkdir -p app/job
cp "$JOB/job.mjs" app/job
echo 'export async function GET() { await import("./job.mjs"); return new Response(); }' >app/job/route.js
npx next build --webpack >&2

cat >serve.mjs <<'SERVER'
import { once } from "node:events";
import { createServer } from "node:http";
import next from "next";

const app = next({ dev: false });
await app.prepare();
const server = createServer(app.getRequestHandler()).listen(0, "127.0.0.1");
await once(server, "listening");
const { ok } = await fetch(`http://127.0.0.1:${server.address().port}/job`);
process.exit(ok ? 0 : 1);
SERVER
serve() { node serve.mjs | grep -v next.config; }
main_job serve
grep -q 'paidhook[^"/]*\.node"' .next/server/app/job/route.js.nft.json ||
  fail "the addon is not among the files that a serverless host deploys"
