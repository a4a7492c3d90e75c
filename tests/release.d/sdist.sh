# Runs the main job from the source distribution.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

pip_from_source "$DIST/python/paidhook-$VERSION.tar.gz"
