# shellcheck shell=bash
# Not a server: the virtualenv of independent readers and linters.

PYTHON_VENV=$CACHE/test-venv
PYTHON_REQUIREMENTS=$SERVERS_DIR/../requirements.txt

python_up() {
    apt_install openjdk-17-jre-headless procps # for Spark
    ensure_venv "$PYTHON_VENV" "$PYTHON_REQUIREMENTS"
}

python_down() { :; }

python_running() { venv_is_current "$PYTHON_VENV" "$PYTHON_REQUIREMENTS"; }

python_env() { print_export TEST_PYTHON "$PYTHON_VENV/bin/python"; }
