# Runs the main job from the wheel that pip chooses for this machine.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

install_wheel
main_job python3 "$JOB/job.py"
