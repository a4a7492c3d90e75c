# Runs the aarch64 artefacts under qemu-user, on the oldest glibc.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

source "$ROOT/tests/release.d/runtimes.sh"

need_apt qemu-user
test_on_oldest_glibc aarch64 qemu-aarch64

step "aarch64: the Go module, linked by Debian's older linker"
need_apt gcc-aarch64-linux-gnu libc6-dev-arm64-cross
CC=aarch64-linux-gnu-gcc CGO_ENABLED=1 GOARCH=arm64 go build -o shop .
main_job qemu-aarch64 -L /usr/aarch64-linux-gnu ./shop
