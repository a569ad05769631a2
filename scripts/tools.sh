# Installs what the other scripts need. Source it from the repository's root.

apt_install() {
    local sudo=""
    [[ $EUID == 0 ]] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

use_python() {
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    [[ -x .venv/bin/pip ]] || python3 -m venv .venv
    .venv/bin/pip install --quiet --requirement scripts/requirements.txt
    PATH="$PWD/.venv/bin:$PATH"
}
