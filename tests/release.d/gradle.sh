# Runs the main job in a Gradle project.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

source "$ROOT/bindings-kotlin/gradle.sh"

mkdir -p src/main/java
cp "$JOB/Job.java" src/main/java
echo "rootProject.name = 'shop'" >settings.gradle
cat >build.gradle <<GRADLE
plugins { id 'application' }
application.mainClass = 'Job'
application.applicationDefaultJvmArgs = ['--enable-native-access=ALL-UNNAMED']
repositories.exclusiveContent {
    forRepository { repositories.maven { url = file('$DIST/maven') } }
    filter { includeGroup 'paidhook' }
}
repositories.mavenCentral()
dependencies { implementation 'paidhook:paidhook:$VERSION' }
GRADLE
run_gradle . installDist
main_job build/install/shop/bin/shop
