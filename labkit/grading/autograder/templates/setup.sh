#!/usr/bin/env bash
# Gradescope runs this once, to build the image. Its own Python is left alone: its harness needs it.
set -euo pipefail
umask 022
source="$(cd "$(dirname "$0")" && pwd)"
[ -f "$source/autograder.json" ] || source=/autograder/source
prefix="${LABKIT_PREFIX:-/opt/labkit}"

python3 -m pip --version || { apt-get update && apt-get install -y python3-pip; }
python3 -m pip install --quiet --target "$prefix/tools" uv
uv="$prefix/tools/bin/uv"
export UV_PYTHON_INSTALL_DIR="$prefix/python" UV_LINK_MODE=copy UV_NO_CACHE=1
"$uv" venv --python "$(cat "$source/python-version")" "$prefix/env"
"$uv" pip install --python "$prefix/env" --compile-bytecode -r "$source/requirements.txt" "$source"/labkit-*.whl
