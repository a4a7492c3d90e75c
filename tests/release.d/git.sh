# Runs the main job after `pip install` from a git URL.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

pip_from_source "git+file://$ROOT"
