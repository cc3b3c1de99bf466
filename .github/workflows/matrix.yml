name: matrix

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  versions:
    strategy:
      fail-fast: false
      matrix:
        # One job each, because a runner's disk does not hold them all. The last has the tests that name none.
        tensorflow: ["2.15", "2.16", "2.17", "2.18", "2.19", "2.20", "2.21", "2.22", "test_old", "not 2.1 and not 2.2 and not test_old"]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: python tools/dev.py matrix -k "${{ matrix.tensorflow }}"

  nightly:
    if: github.event_name != 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: python tools/dev.py nightly

  suites:
    if: github.event_name != 'push'
    strategy:
      fail-fast: false
      matrix:
        include:
          - {suite: tools, packages: distcc gdb}
          - {suite: full}
          - {suite: gpu}
          - {suite: runtimes}
          - {suite: installers}
          - {suite: legacy}
          - {suite: asan}
          - {suite: platforms, packages: wine wine64 qemu-user g++-aarch64-linux-gnu g++-mingw-w64-x86-64-posix}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      # The suites install up to eight TensorFlows, which the runner's disk does not hold as it is.
      - run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - if: matrix.packages
        run: sudo apt-get update && sudo apt-get install --yes ${{ matrix.packages }}
      - run: python tools/dev.py ${{ matrix.suite }}
