name: CI

on:
  push:
    branches: [main]
  pull_request:

jobs:
  check:
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - scripts/test && scripts/portability clang14 clang19 newest xsimd neon
    steps:
      - run: apt-get update && apt-get install -y git ca-certificates curl bzip2 python3
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: ${{ matrix.command }}
        shell: bash -leo pipefail {0}
