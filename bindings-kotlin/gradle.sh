# Sourced by the scripts that run Gradle, after scripts/lib.sh.
# shellcheck shell=bash

jdk=$("${JAVA_HOME:+$JAVA_HOME/bin/}javac" --version) || fail "JDK 25 or later is needed"
[[ $jdk =~ [0-9]+ && ${BASH_REMATCH[0]} -ge 25 ]] || fail "JDK 25 or later is needed, but this is $jdk"
gradle=9.3.1
need_conda "gradle-$gradle" "gradle=$gradle" --no-deps

# run_gradle FOLDER ARGUMENT...: builds are short, so the JVM's optimising compiler would only cost time.
run_gradle() {
  "$TOOLS/gradle-$gradle/bin/gradle" --no-daemon --quiet --console=plain \
    -Dorg.gradle.jvmargs='-Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC' \
    --project-dir "$@" >&2
}
