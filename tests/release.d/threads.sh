# Tests the Python package with the GIL off. conda-forge's newest free-threaded Python is 3.14, which
# cannot load the abi3t wheel, so this builds the same source for it.
# shellcheck shell=bash
source "$(dirname "$0")/common.sh"

need_postgres
install_pytest
python=$(conda_python x86_64 3.14 cp314t)
need_python maturin
(unset PYO3_CONFIG_FILE && cd "$ROOT" && maturin build --release --locked --interpreter "$python" --out "$OLDPWD")
pip_install --no-index --only-binary :all: --python-version 3.14 --abi cp314t --ignore-requires-python ./*.whl
main_job "$python" "$JOB/job.py"
PYTHONPATH+=:$PYTHON_TESTS "$python" -m pytest -q -p no:cacheprovider \
  "$ROOT/tests/release.d/test_threads.py" "$PYTHON_TESTS"/test_{verifier,inbox,work}.py
