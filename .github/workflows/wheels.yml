name: wheels

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  examples:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
        example: [zero_out, bilinear_fft, sparse_conv, selective_scan]
        # It uses more of the C++ API than TensorFlow 2.20 and later export on Windows.
        exclude: [{ os: windows-2025, example: zero_out }]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python tools/dev.py wheels --all-pythons ${{ matrix.example }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.example }}-${{ matrix.os }}
          path: wheelhouse/*.whl
