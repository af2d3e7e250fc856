#!/bin/sh
# Make a virtual environment that holds uv: make_venv.sh FOLDER [PYTHON]
set -eu
venv=$1
chosen=${2:-}

if [ -n "$chosen" ]; then
    set -- "$chosen"
else
    set -- python3 python3.14 python3.13 python3.12 python3.11 python
fi

lacks_pip=
for python; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
    if "$python" -c 'import ensurepip' 2>/dev/null; then
        "$python" -m venv "$venv"
        exec "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
            --constraint constraints.txt uv
    fi
    # Debian and Ubuntu package ensurepip apart. Any pip or uv will do in its place.
    if "$python" -m pip --version >/dev/null 2>&1; then
        "$python" -m venv --without-pip "$venv"
        exec "$python" -m pip --python "$venv/bin/python" install --quiet \
            --disable-pip-version-check --constraint constraints.txt uv
    elif command -v uv >/dev/null; then
        "$python" -m venv --without-pip "$venv"
        exec uv pip install --quiet --python "$venv/bin/python" --constraint constraints.txt uv
    fi
    lacks_pip=${lacks_pip:-$python}
done

if [ -n "$lacks_pip" ]; then
    package=$("$lacks_pip" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')
    echo "$lacks_pip came without pip. On Debian or Ubuntu, run: sudo apt-get install $package" >&2
else
    echo "topictide needs Python 3.11 or later, and found none among: $*." >&2
    echo "Install one, or name it: make demo PYTHON=/path/to/python3" >&2
fi
exit 1
