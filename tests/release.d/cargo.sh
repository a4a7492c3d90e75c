# Runs the demo after `cargo install` from a git URL.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

cargo install --quiet --locked --git "file://$ROOT" --root . paidhook
demo bin/paidhook
