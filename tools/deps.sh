# shellcheck shell=bash
# Installs what the machine lacks, and builds. Sourced by tools/quickstart, tools/test and
# tools/lint. System packages come from apt; all else goes into .deps. Messages go to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.deps/venv
fetched_headers=$root/.deps/cuda/include

stack_packages=(libdw-dev libunwind8)
format_packages=(libsqlite3-dev zlib1g-dev libcsv-dev libyajl-dev)
http_package=libmicrohttpd-dev
oldest_cuda=$(grep -oP '^set\(oldest_cuda \K\d+' "$root/tools/package/nvidia.cmake")
packaged_glibc=2.28

pinned() {
    grep -o "$1==[0-9.]*" "$root/pyproject.toml"
}
cuda_wheels=("$(pinned nvidia-cuda-runtime)" "$(pinned nvidia-cuda-crt)")
nccl_wheel=$(pinned nvidia-nccl-cu13)
nvtx_wheel=$(pinned nvidia-nvtx)
nvml_wheel=nvidia-nvml-dev==13.0.87

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

fail() {
    say "$@"
    exit 2
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    if ! output=$("$@" 2>&1); then
        printf '%s\n' "$output" >&2
        fail "this failed: $*"
    fi
}

# The sanitizers crash at start under the wider address randomisation of recent kernels.
without_randomisation() {
    if setarch --addr-no-randomize true 2>/dev/null; then
        setarch --addr-no-randomize "$@"
    else
        "$@"
    fi
}

# One unreachable source fails the update, though the packages may well come from another.
update_package_lists() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq >&2 || say "apt-get update failed; trying the lists at hand"
}

need_packages() {
    local package missing=() as_root=()
    if ! command -v apt-get >/dev/null; then
        say "this is not Debian or Ubuntu; assuming that you have the equivalent of: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    update_package_lists
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

need_venv() {
    "$venv/bin/python" -c 'import pip' 2>/dev/null && return
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    quietly python3 -m venv --clear "$venv"
}

pip() {
    "$venv/bin/python" -m pip --disable-pip-version-check "$@"
}

# Takes NAME==VERSION.
need_python_packages() {
    local pin installed missing=()
    need_venv
    installed=$(pip freeze)
    for pin; do
        grep -qixF "$pin" <<<"$installed" || missing+=("$pin")
    done
    ((${#missing[@]})) || return 0
    say "installing into .deps/venv: ${missing[*]}"
    quietly pip install "${missing[@]}"
}

# Keeps the headers of the given wheels, and nothing else of them.
fetch_headers() {
    local scratch=$root/.deps/download
    need_venv
    say "fetching NVIDIA's headers into .deps/cuda/include from: $*"
    rm -rf "$scratch"
    quietly pip download --no-deps --only-binary :all: --dest "$scratch" "$@"
    "$venv/bin/python" - "$scratch" <<'END'
import pathlib, sys, zipfile
for path in pathlib.Path(sys.argv[1]).glob("*.whl"):
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(sys.argv[1], [name for name in wheel.namelist() if "/include/" in name])
END
    mkdir -p "$fetched_headers"
    quietly cp -R "$scratch"/nvidia/*/include/. "$fetched_headers"
    rm -rf "$scratch"
}

holds_cuda_headers() {
    local version
    [[ -f $1/cuda.h && -f $1/cudaTypedefs.h && -f $1/crt/host_defines.h ]] || return 1
    version=$(awk '$1 == "#define" && $2 == "CUDA_VERSION" { print $3 }' "$1/cuda.h")
    ((version >= oldest_cuda))
}

# Sets cuda_include. KERNTAPE_IGNORE_TOOLKIT=1 passes over any installed toolkit.
need_cuda_headers() {
    local prefix prefixes=()
    [[ ${KERNTAPE_IGNORE_TOOLKIT:-} == 1 ]] ||
        prefixes=("${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /usr)
    for prefix in "${prefixes[@]}"; do
        cuda_include=$prefix/include
        [[ -n $prefix ]] && holds_cuda_headers "$cuda_include" && return
    done
    cuda_include=$fetched_headers
    holds_cuda_headers "$cuda_include" || fetch_headers "${cuda_wheels[@]}"
}

# Takes a header and the wheel that has it. Call need_cuda_headers first.
need_header() {
    [[ -f $cuda_include/$1 || -f $fetched_headers/$1 || -f /usr/include/$1 ]] ||
        fetch_headers "$2"
}

need_to_build() {
    need_packages build-essential cmake libzstd-dev libiberty-dev uthash-dev
    need_cuda_headers
    # Without these the build only lacks a feature, so a machine that cannot get them goes on.
    (need_packages "${stack_packages[@]}") ||
        say "going on: call stacks may be missing or lack source lines"
    (need_packages "${format_packages[@]}") ||
        say "going on: some formats will not be imported or exported"
    (need_packages "$http_package") || say "going on: metrics will not be served over HTTP"
    (need_header nccl.h "$nccl_wheel") || say "going on without nccl.h: NCCL will not be recorded"
    (need_header nvtx3/nvToolsExt.h "$nvtx_wheel") ||
        say "going on without NVTX's headers: its ranges will not be recorded"
}

# Spark runs on Java 17 or 21, and a release of Debian may have only one of them.
need_spark() {
    [[ $(java -version 2>&1) =~ version\ \"(17|21) ]] ||
        (need_packages openjdk-17-jre-headless) || need_packages openjdk-21-jre-headless
    need_python_packages pyspark==4.0.5
}

# Installing these packages would start their services, so only their programs are unpacked.
need_prometheus() {
    local scratch=$root/.deps/download
    [[ -x $venv/bin/promtool && -x $venv/bin/prometheus-node-exporter ]] && return
    command -v apt-get >/dev/null || fail "put prometheus, promtool and node_exporter on PATH"
    need_venv
    say "unpacking Prometheus and its node exporter into .deps/venv/bin"
    local packages=(prometheus prometheus-node-exporter)
    apt-cache show prometheus >/dev/null 2>&1 || update_package_lists
    apt-cache show promtool >/dev/null 2>&1 && packages+=(promtool) # split off in later releases
    rm -rf "$scratch"
    quietly "$root/tools/package/unpack" "$scratch" "$(dpkg --print-architecture)" "${packages[@]}"
    quietly cp "$scratch"/usr/bin/prom* "$venv/bin"
    rm -rf "$scratch"
}

need_to_test() {
    need_to_build
    need_packages libcmocka-dev g++ "${stack_packages[@]}" "${format_packages[@]}" "$http_package"
    (need_packages chromium) || say "going on without Chromium: pages will not be tested in it"
    need_header nccl.h "$nccl_wheel"
    need_header nvtx3/nvToolsExt.h "$nvtx_wheel"
    need_header nvml.h "$nvml_wheel"
    need_python_packages pytest==8.4.2 zstandard==0.25.0
    need_python_packages duckdb==1.4.5
    need_packages pkg-config
    (need_packages mandoc bash-completion zsh fish) ||
        say "going on: the manual page or some completions will not be tested"
    (need_prometheus) || say "going on without Prometheus: it will not check the metrics"
    (need_spark) || say "going on without Spark: Parquet will be tested only with DuckDB"
}

# Takes a machine, such as aarch64. Sets sysroot, which holds an old glibc for it.
need_sysroot() {
    local prefix=$root/.deps/sysroot-$1-$packaged_glibc
    # shellcheck disable=SC2034 # for tools/package/build
    sysroot=$prefix/$1-conda-linux-gnu/sysroot
    [[ -e $prefix/complete ]] && return
    command -v micromamba >/dev/null ||
        fail "put micromamba on PATH: it fetches glibc $packaged_glibc from conda-forge"
    say "fetching glibc $packaged_glibc for $1 into ${prefix#"$root"/}"
    rm -rf "$prefix"
    quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge \
        "sysroot_linux-${1/x86_64/64}=$packaged_glibc"
    touch "$prefix/complete"
}

# Takes a machine. The other libraries are unpacked by the build, since they must be that machine's.
need_to_package() {
    need_packages build-essential cmake ninja-build file
    [[ $1 == "$(uname -m)" ]] || need_packages "gcc-${1/_/-}-linux-gnu" qemu-user
    need_cuda_headers
    # That folder would bring this machine's glibc into the build.
    [[ $cuda_include != /usr/include ]] || KERNTAPE_IGNORE_TOOLKIT=1 need_cuda_headers
    need_header nccl.h "$nccl_wheel"
    need_header nvtx3/nvToolsExt.h "$nvtx_wheel"
    need_python_packages scikit_build_core==1.2.1
    need_sysroot "$1"
}

# Takes the build folder, then CMake's options.
configure() {
    quietly cmake -S "$root" -B "$1" -DKERNTAPE_CUDA_INCLUDE="$cuda_include" "${@:2}"
}

build() {
    say "building in $1"
    configure "$@"
    quietly cmake --build "$1" --parallel "$(nproc)"
}
