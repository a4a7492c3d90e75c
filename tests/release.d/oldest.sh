# Runs the x86-64 artefacts on the oldest glibc.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

source "$ROOT/tests/release.d/runtimes.sh"

test_on_oldest_glibc x86_64
