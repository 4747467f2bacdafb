# shellcheck shell=bash
# Puts uv on PATH, fetching it if there is none. Needs common.sh, but not root.

install_uv() {
  if python3 -m pip --version >/dev/null 2>&1; then
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --no-cache-dir --target "$1" uv
  elif python3 -c 'import ensurepip' 2>/dev/null; then
    python3 -m venv "$1" && "$1/bin/pip" install --quiet --no-cache-dir uv
  elif conda_client >/dev/null; then
    CONDA_CACHE=$(dirname "$1")/mamba conda_create "$1" uv
  else
    die "needs uv, or else pip or a conda-forge client to fetch it with: https://docs.astral.sh/uv"
  fi
}

use_uv() {
  local cache=${XDG_CACHE_HOME:-$HOME/.cache}/pulumi-jupyter
  has uv && return
  # The sandbox's folder is root's.
  if [[ $(id -u) == 0 && $(uname -s) == Linux ]]; then
    "$SOURCE/check" --no-install
    cache=$TOOLS
  fi
  if [[ ! -x $cache/bin/uv ]]; then
    rm -rf "$cache/uv"
    mkdir -p "$cache/bin"
    step "fetching uv" install_uv "$cache/uv"
    ln -sf ../uv/bin/uv "$cache/bin/uv"
  fi
  export PATH=$cache/bin:$PATH UV_CACHE_DIR=${UV_CACHE_DIR:-$cache/uv-cache}
}
