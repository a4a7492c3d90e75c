# Runs the main job in a Go module, which this machine's own linker links.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

need_apt gcc libc6-dev
go_project
test -z "$(gofmt -l job.go)"
go vet .
main_job go run .
