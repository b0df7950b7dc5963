# Builds the release files, and tests each wheel on its own system.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, systems: linux windows macos-arm64 macos-x86_64 }
          - { runner: ubuntu-24.04-arm, systems: linux }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: scripts/release ${{ matrix.systems }}
      - uses: actions/upload-artifact@v4
        with: { name: "dist-${{ matrix.runner }}", path: dist }

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    defaults:
      run: { shell: bash }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - uses: actions/download-artifact@v4
        with: { pattern: "dist-*", path: dist, merge-multiple: true }
      - run: pip install --no-index --no-deps --only-binary tenon --find-links dist tenon
      - run: pip install "tenon[cc]" onnx onnxruntime
      - run: tenon doctor
      - run: python tests/install/smoke.py
