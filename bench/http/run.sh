# `paidhook serve` beside Express with one PostgreSQL insert, under wrk. BENCH_MILLION=1 adds a slow
# step, which times commands and pages on a million events.
# shellcheck shell=bash
source "$(dirname "$0")/../../scripts/lib.sh"
source "$ROOT/bench/python/project.sh"

need_apt wrk
"$ROOT/scripts/package" cli >&2
enter_python_project
cp "$ROOT"/bench/http/{package.json,package-lock.json,express.js,shop.js} .
npm ci --silent --ignore-scripts --no-audit --no-fund >&2

PATH=$DIST:$PATH
python3 "$ROOT/bench/http/acknowledge.py"
[[ -z ${BENCH_MILLION:-} ]] || python3 "$ROOT/bench/http/million.py"
