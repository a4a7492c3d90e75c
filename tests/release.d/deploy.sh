# Checks the systemd unit.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

need_apt systemd
sed "s|/usr/local/bin/paidhook|$DIST/paidhook|" "$ROOT/deploy/paidhook.service" >paidhook.service
# An unknown key or value is only a warning.
same "" "$(systemd-analyze verify ./paidhook.service 2>&1 || echo failed)"
systemd-analyze security --offline=true --threshold=20 --no-pager ./paidhook.service | tail -1
