name: Release

# A tag such as v0.1.0 makes a draft release. A manual run only builds and checks.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
        python: ["3.11", "3.12", "3.13", "3.14", "3.14t"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: PyO3/maturin-action@v1
        with:
          # On Linux it builds in a container that has every version of Python.
          manylinux: "2_28"
          args: >-
            --release --locked --out dist
            --interpreter python${{ runner.os == 'Linux' && matrix.python || '' }}
      - name: Run the main example on the wheel
        run: |
          python -m pip install dist/*.whl
          python examples/kernels.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}-${{ matrix.python }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Run the main example on the sdist
        run: |
          python -m pip install dist/*.tar.gz
          python examples/kernels.py
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist

  release:
    if: github.event_name == 'push'
    needs: [wheel, sdist]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Check that the tag is the version
        run: ls "dist/tfproto-${GITHUB_REF_NAME#v}.tar.gz"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
