# Publishes the jar to the Maven repository dist/maven, and copies it with its dependencies to
# dist/jvm-classpath. The jar takes every library in dist/jvm-native/<system>-<processor>/.
# shellcheck shell=bash
source "$(dirname "$0")/../native.sh"
source "$ROOT/bindings-kotlin/gradle.sh"

cd "$ROOT/bindings-kotlin" || exit
uniffi=$(sed -n 's/^uniffi = { version = "=\([^"]*\)".*/\1/p' Cargo.toml)
generator=$TOOLS/uniffi-$uniffi
# It runs for a moment, so optimising it would cost far more than it saves.
[[ -x $generator/bin/uniffi-bindgen ]] || CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0 \
  cargo install uniffi --version "$uniffi" --locked --debug --features cli --bin uniffi-bindgen \
  --root "$generator" --target-dir "$(scratch)"

targets=$(targets_of jvm)
rm -rf "$DIST/jvm-native"
for target in $targets; do
  case $target in
  *-linux-*) system=linux ;;
  *-darwin) system=macos ;;
  *) system=windows ;;
  esac
  library=$DIST/jvm-native/$system-${target%%-*}/$(file_of "$target" jvm)
  put_binary "$target" jvm "$library"
done

# Every target's library describes the same interface.
"$generator/bin/uniffi-bindgen" generate "$library" --language kotlin --no-format --metadata-no-deps \
  --out-dir build/uniffi >&2
run_gradle . publish classpath
