# Times the Go module beside the standard library, sonic, go-json, stripe-go and a hand-written inbox.
# shellcheck shell=bash
source "$(dirname "$0")/../../scripts/lib.sh"
source "$ROOT/bindings-go/tests/project.sh"

enter_go_project "$ROOT/bench/go"
cp -r "$ROOT/bench/go/first" .
go vet -trimpath . ./first/...
go build -trimpath -buildvcs=false -o bin/ . ./first/...
bin/bench
python3 "$ROOT/bench/stores.py" bin/bench
