# Sourced by the other scripts, from the top of the checkout. Installs whatever is missing, and
# leaves the shell in a virtual environment (.venv, or $KERNELGEN_VENV) with this checkout in it.
# $more_packages may name a further list of system packages.

venv=${KERNELGEN_VENV:-$PWD/.venv}
conda_prefix=$venv/conda-forge

say() { echo "kernelgen: $*" >&2; }

can_use_apt() { [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; }

apt_install() {
  say "installing with apt: $*"
  apt-get -qq update || say "apt could not refresh its lists; trying the old ones"
  DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "$@" >/dev/null
}

conda_install() {
  say "no root, so installing from conda-forge into $conda_prefix: $*"
  python -m pip install -q py-rattler
  python scripts/conda_install.py "$conda_prefix" "$@"
  use_conda_prefix
}

use_conda_prefix() {
  [ -d "$conda_prefix/bin" ] || return 0
  export PATH=$PATH:$conda_prefix/bin
  if [ -e "$conda_prefix/lib/libOpenCL.so.1" ]; then
    # Only the loader: conda-forge's other libraries must not replace the system's.
    mkdir -p "$conda_prefix/loader"
    ln -sf "$conda_prefix/lib/libOpenCL.so.1" "$conda_prefix/loader/"
    export LD_LIBRARY_PATH=$conda_prefix/loader${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export OCL_ICD_VENDORS=$conda_prefix/etc/OpenCL/vendors
  fi
}

has_opencl_device() {
  python -c 'import ctypes as c
n = c.c_uint()
c.CDLL("libOpenCL.so.1").clGetPlatformIDs(0, None, c.byref(n))
raise SystemExit(n.value == 0)'
}

make_venv() {
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    say "Python 3.10 or later is needed"
    return 1
  fi
  say "creating a virtual environment in $venv"
  if python3 -c 'import ensurepip' 2>/dev/null; then
    python3 -m venv "$venv"
  elif can_use_apt; then
    apt_install python3-venv
    python3 -m venv "$venv"
  else
    # Debian's Python comes without pip, but anyone may download the package that holds it.
    python3 -m venv --without-pip "$venv"
    (cd "$venv" && apt-get -qq download python3-pip-whl && dpkg -x python3-pip-whl*.deb pip-whl)
    local wheel=("$venv"/pip-whl/usr/share/python-wheels/pip-*.whl)
    "$venv/bin/python" "${wheel[0]}/pip" install -q --no-index "${wheel[0]}"
  fi
}

install_system_packages() {
  local name debian conda probe from_debian=() from_conda=()
  while IFS='|' read -r name debian conda probe; do
    if ! eval "$probe" >/dev/null 2>&1 </dev/null; then
      say "${name% } is missing"
      from_debian+=($debian)
      from_conda+=($conda)
    fi
  done < <(grep -hv '^#' scripts/system-packages.txt ${more_packages:-})
  [ ${#from_debian[@]} != 0 ] || return 0
  if can_use_apt; then apt_install "${from_debian[@]}"; else conda_install "${from_conda[@]}"; fi
}

[ -x "$venv/bin/pip" ] || make_venv
export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH PIP_DISABLE_PIP_VERSION_CHECK=1
use_conda_prefix
install_system_packages
say "installing KernelGen and its Python dependencies"
python -m pip install -q -e '.[test,lint]'
