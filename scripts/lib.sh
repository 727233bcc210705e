# shellcheck shell=bash
# Shared by the scripts in this folder and below it. Sourcing it moves to the project's root.
# This file, scripts/test and scripts/demo keep to bash 3.2, which is what macOS has.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
root=$PWD
jobs=$(getconf _NPROCESSORS_ONLN)

say() { printf '== %s\n' "$*" >&2; }
die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# fails_with TEXT COMMAND...: the command must fail, and print the text, however it wraps its lines.
fails_with() {
  local wanted=$1 output
  shift
  output=$("$@" 2>&1) && die "this should have failed: $*"
  [[ $(tr -s '\n ' ' ' <<<"$output") == *"$wanted"* ]] || die "expected \"$wanted\" from $*, but got: $output"
}

# has_licences FOLDER: an install or package has softnorm's notice, and xsimd's, whose code it holds.
has_licences() {
  local text
  for text in "$(grep -m 1 Copyright LICENSE)" "Redistributions in binary form must reproduce" "Serge Guelton"; do
    grep -rqF --include='LICENSE*' --include=copyright "$text" "$1" || die "no licence in $1 says \"$text\""
  done
}

# has_unaligned_spills SOURCE FLAGS: the flags keep GCC's AVX code from faulting on Windows' stack.
# No program can show that here, since Debian patches its MinGW to the same end.
has_unaligned_spills() { [[ $2 == *-Wa,-muse-unaligned-vector-move* ]] || die "$1 lacks the flag for Windows' stack: $2"; }

# Prints the version as a C program sees it.
header_version() { cc -E -P -I"$root/include" -include softnorm/softnorm.h - <<<SOFTNORM_VERSION_STRING | tail -n 1 | tr -d '" '; }

# Installs those of the Debian packages that are absent; returns 1 where that cannot be done.
try_packages() {
  local package missing=() as_root=(env)
  command -v apt-get >/dev/null || return 1
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo env)
  say "installing ${missing[*]}"
  # apt refuses to run twice at once, and two scripts may.
  flock "$root/scripts/lib.sh" "${as_root[@]}" apt-get update -qq >&2 || true
  flock "$root/scripts/lib.sh" "${as_root[@]}" DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_packages() { try_packages "$@" || die "install these, as Debian calls them, and try again: $*"; }

need_build_tools() {
  command -v cmake >/dev/null || need_packages cmake
  command -v "${CXX:-c++}" >/dev/null || need_packages g++
  command -v make >/dev/null || need_packages make
}

# want_library CMAKE_NAME DEBIAN_NAME: uses what is there, or Debian's, or leaves it to CMake.
want_library() {
  local probe found=0
  probe=$(mktemp -d)
  printf 'cmake_minimum_required(VERSION 3.21)\nproject(probe CXX)\nfind_package(%s CONFIG REQUIRED)\n' \
    "$1" >"$probe/CMakeLists.txt"
  cmake -S "$probe" -B "$probe/build" >/dev/null 2>&1 && found=1
  rm -rf "$probe"
  ((found)) && return
  say "$1 was not found"
  try_packages "$2" || say "$2 cannot be installed here, so CMake will fetch a pinned release"
}

# conda_env NAME PACKAGE...: prints the prefix of an environment with those conda-forge packages.
conda_env() {
  local prefix=${SOFTNORM_ENVS:-$root/build/envs}/$1
  shift
  if [[ $(cat "$prefix/.packages" 2>/dev/null) != "$*" ]]; then
    command -v micromamba >/dev/null || die "this needs micromamba, to install from conda-forge: $*"
    say "installing $* from conda-forge"
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" -c conda-forge "$@" >&2 || die "could not install $*"
    echo "$*" >"$prefix/.packages"
  fi
  echo "$prefix"
}

# Prints a prefix with xsimd and Catch2 alone. Debian's copies lie among Linux's own headers, which a
# compiler for another system must not see.
cross_libraries() { conda_env cross xsimd=14.0 catch2=2.13; }

# shellcheck disable=SC2034 # for the scripts that source this
strict="-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror"

# peer_python [PACKAGE...]: prints the Python that has PyTorch, transformers, entmax and those PyPI packages.
# shellcheck disable=SC2120 # the packages are optional
peer_python() {
  local prefix install
  prefix=$(conda_env python python=3.12 pytorch-cpu transformers matplotlib-base numpy safetensors pip) || exit
  install=("$prefix/bin/python" -m pip install -q --root-user-action=ignore)
  "${install[@]}" --no-deps entmax >&2 || exit
  (($# == 0)) || "${install[@]}" "$@" >&2 || exit
  echo "$prefix/bin/python"
}

# The llama.cpp that examples/ggml is checked against. It has ggml 0.12.
# shellcheck disable=SC2034 # for the scripts that source this
llama_package='llama.cpp=9222=cpu*'

# build PRESET TARGET...
build() {
  local preset=$1
  shift
  cmake --preset "$preset" --log-level=WARNING >/dev/null
  cmake --build --preset "$preset" -j "$jobs" --target "$@" >&2
}

# build_everything [TARGET...]: scripts/test's build, with every backend and the shared library.
# shellcheck disable=SC2120 # the targets are optional
build_everything() {
  cmake --preset release --log-level=WARNING -DSOFTNORM_BACKENDS=all -DSOFTNORM_SHARED=ON >/dev/null
  cmake --build --preset release -j "$jobs" --target "${@:-all}" >/dev/null
}

# venv NAME PACKAGE...: prints the prefix of a Python environment with those packages.
venv() {
  local prefix=${SOFTNORM_ENVS:-$root/build/envs}/$1
  shift
  if [[ $(cat "$prefix/.packages" 2>/dev/null) != "$*" ]]; then
    say "installing $*"
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    { python3 -m venv "$prefix" && "$prefix/bin/pip" install -q "$@"; } >&2 || die "could not install $*"
    echo "$*" >"$prefix/.packages"
  fi
  echo "$prefix"
}

# Prints the folder of the Python linters, and of a Python that has libclang.
python_tools() {
  local prefix
  command -v python3 >/dev/null || need_packages python3
  prefix=$(venv python-tools ruff==0.14.0 mypy==1.18.2 libclang==18.1.1) || exit
  echo "$prefix/bin"
}

build_gpt2() {
  if [[ ! -f build/gpt2/gpt2 ]]; then
    need_build_tools
    want_library xsimd libxsimd-dev
    want_library Eigen3 libeigen3-dev
    want_library nlohmann_json nlohmann-json3-dev
    say "building the GPT-2 example"
    cmake -S examples/gpt2 -B build/gpt2 -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
      -DSOFTNORM_BACKENDS=native -DSOFTNORM_TRAINING=OFF >/dev/null
  fi
  cmake --build build/gpt2 -j "$jobs" >/dev/null
}

# Runs each line of standard input as a command, on all cores; fails if any does.
in_parallel() { xargs -d '\n' -n 1 -P "$jobs" bash -c; }

# Prints the backends that this CPU can run, as a list for SOFTNORM_BACKENDS. Linux only.
runnable_backends() {
  if grep -qw avx512vl /proc/cpuinfo || [[ $(uname -m) != x86_64 ]]; then
    echo all
  elif grep -qw avx2 /proc/cpuinfo; then
    echo avx2,sse2
  else
    echo sse2
  fi
}

# Prints the flags of a header-only backend. "avx" is the SSE2 backend in another encoding.
backend_flags() {
  case $1 in
    sse2) ;;
    avx) echo -mavx ;;
    avx2) echo -mavx2 -mfma -mf16c ;;
    avx512) echo "$(backend_flags avx2)" -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl ;;
    *) die "there is no backend called $1" ;;
  esac
}
