# Times the jar beside the JDK's Mac with Jackson, stripe-java and a hand-written JDBC inbox.
# shellcheck shell=bash
source "$(dirname "$0")/../../scripts/lib.sh"
source "$ROOT/bindings-kotlin/gradle.sh"

"$ROOT/scripts/package" jvm
run_gradle "$ROOT/bench/jvm" installDist
java=(java --enable-native-access=ALL-UNNAMED -Xms512m -Xmx512m -cp "$ROOT/bench/jvm/build/install/bench/lib/*")
"${java[@]}" bench.Stateless
python3 "$ROOT/bench/stores.py" "${java[@]}" bench.Durable
