# Runs the main job from the whole tarball, and from the registry's packages.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

npm_install "$DIST/paidhook-$VERSION.tgz"
main_job node job.mjs

cd "$(scratch)" || exit
platform=$(node -p 'process.platform + "-" + process.arch')
[[ $platform != linux-* ]] || platform+=-${HOST##*-}
npm_install "$DIST"/npm/paidhook{,"-$platform"}-"$VERSION.tgz"
main_job node job.mjs
