name: CI

on:
  push:
    branches: [main]
  pull_request:

jobs:
  check:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # The default profile forbids setarch -R, which TSan needs.
      options: --security-opt seccomp=unconfined
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - scripts/slow-checks each_header footprint bindings isolation hosts flags nvcc systems xsimd x86_32 avx512_slice packaging
          - scripts/slow-checks sanitizers conan vcpkg
          - scripts/slow-checks windows macos
          - scripts/slow-checks neon clang14 clang19 newest
    steps:
      - run: apt-get update && apt-get install -y git ca-certificates curl bzip2 python3
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          # The scripts need it as a program on PATH, and not as a function of a login shell.
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: ${{ matrix.command }}
        shell: bash
