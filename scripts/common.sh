# Sourced by the scripts in this folder: installs what is missing, and builds.
# The scripts that source it use $python.
# shellcheck shell=bash disable=SC2034

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=$(nproc)
export TENON_BUILD_DIR=${TENON_BUILD_DIR:-$root/build}
export TENON_MODELS_DIR=${TENON_MODELS_DIR:-$root/.cache/models}

say() {
    printf '==> %s\n' "$*" >&2
}

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# Prints the comment that opens the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

build_packages=(gcc libc6-dev cmake ninja-build pkg-config libjansson-dev libjpeg-dev libpng-dev libzip-dev)
python_packages=(ca-certificates python3 python3-venv)

# Prints those of the given Debian packages that are missing. Other systems are left to their owners.
missing_packages() {
    command -v apt-get >/dev/null || return 0
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    echo "${missing[*]}"
}

need_packages() {
    local missing as_root=()
    read -r -a missing <<<"$(missing_packages "$@")"
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# With what the unit tests need.
need_build_packages() {
    need_packages "${build_packages[@]}" libcmocka-dev
}

# Build folders that are configured from here on compile through ccache, where there is one.
use_ccache() {
    need_packages ccache
    ! command -v ccache >/dev/null || export CMAKE_C_COMPILER_LAUNCHER=$root/scripts/cached-cc
}

need_gpu_packages() {
    need_packages binutils ocl-icd-opencl-dev oclgrind pocl-opencl-icd
}

# What the short sample of other systems needs.
sample_packages=(gcc-aarch64-linux-gnu gcc-arm-none-eabi libc6-dev-arm64-cross libnewlib-arm-none-eabi nodejs
    qemu-system-arm qemu-user)

requirements_version() {
    cat "$root"/scripts/requirements/*.txt | sha256sum
}

# Whether the environment PREFIX has this version of requirements/GROUP.txt.
has_requirements() {
    [[ -f $1/$2.installed && $(<"$1/$2.installed") == "$(requirements_version)" ]]
}

install_requirements() {
    local prefix=$1 group=$2
    has_requirements "$prefix" "$group" && return
    say "installing the Python packages in scripts/requirements/$group.txt"
    PIP_ROOT_USER_ACTION=ignore "$prefix/bin/python" -m pip install -q -r "$root/scripts/requirements/$group.txt" >&2
    requirements_version >"$prefix/$group.installed"
}

# Sets $python to an interpreter that has the packages of requirements/GROUP.txt, in .venv or the folder given next.
need_python() {
    local prefix=$root/${2:-.venv}
    python=${TENON_PYTHON:-$prefix/bin/python}
    [[ -z ${TENON_PYTHON:-} ]] || return 0
    if [[ ! -x $prefix/bin/pip ]]; then
        need_packages "${python_packages[@]}"
        python3 -m venv "$prefix"
    fi
    install_requirements "$prefix" "$1"
}

# Prints the path of the zig that $python has.
zig_path() {
    "$python" -c 'import pathlib, ziglang; print(pathlib.Path(ziglang.__file__).with_name("zig"))'
}

# As need_python, with PyTorch too. PyPI's PyTorch would bring gigabytes of CUDA with it.
need_python_with_torch() {
    local prefix=$root/.venv-torch
    python=${TENON_PYTHON:-$prefix/bin/python}
    [[ -z ${TENON_PYTHON:-} ]] || return 0
    if [[ ! -f $prefix/torch.installed ]]; then
        command -v micromamba >/dev/null || fail "exporting models needs PyTorch. Install micromamba, or set" \
            "TENON_PYTHON to a Python with torch, torchvision and the packages in scripts/requirements/$1.txt."
        say "installing PyTorch from conda-forge"
        micromamba create -q -y -p "$prefix" -c conda-forge python=3.11 pip pytorch-cpu=2.13 'torchvision=*=cpu*' >&2
        touch "$prefix/torch.installed"
    fi
    install_requirements "$prefix" "$1"
}

# Exports TENON_MXNET_PYTHON: an interpreter with MXNet, which needs an older NumPy than everything else does.
need_mxnet() {
    [[ -z ${TENON_MXNET_PYTHON:-} ]] || return 0
    local prefix=$root/.venv-mxnet
    export TENON_MXNET_PYTHON=$prefix/bin/python
    need_packages libgomp1 libquadmath0
    if [[ ! -x $prefix/bin/pip ]]; then
        if python3 -c 'import sys; sys.exit(sys.version_info >= (3, 12))'; then
            need_packages "${python_packages[@]}"
            python3 -m venv "$prefix"
        else
            command -v micromamba >/dev/null || fail "MXNet needs Python 3.11 or older. Install micromamba, or set" \
                "TENON_MXNET_PYTHON to a Python with the packages in scripts/requirements/mxnet.txt."
            micromamba create -q -y -p "$prefix" -c conda-forge python=3.11 pip >&2
        fi
    fi
    install_requirements "$prefix" mxnet
}

# Configures FOLDER with any further CMake options. A folder that exists keeps its generator.
generate() {
    local folder=$1 generator=()
    shift
    [[ -f $folder/CMakeCache.txt ]] || ! command -v ninja >/dev/null || generator=(-G Ninja)
    cmake -S "$root" -B "$folder" --log-level=WARNING "${generator[@]}" "$@" >/dev/null
}

configure() {
    need_build_packages
    generate "$@"
}

build() {
    say "building in $1"
    configure "$@"
    cmake --build "$1" --parallel "$jobs" >&2
}
