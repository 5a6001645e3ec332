name: README commands

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1" # nothing is pinned, so a new release of a dependency can break an old commit

permissions:
  contents: read

jobs:
  unix:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest]
        python: ["3.11", "3.14"]
        include:
          - { os: macos-15-intel, python: "3.13" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install and train
        run: |
          command=$(grep -m1 '^python3 -m venv .*digitnet train$' README.md)
          bash -c "$command"
      - name: Use it outside the checkout
        run: python3 .ci/try_installed.py .venv/bin/digitnet
      - name: Install and run the tests
        if: matrix.os != 'macos-15-intel' # they need a PyTorch that Intel Macs do not have
        run: |
          command=$(grep -m1 '^python3 -m venv .*pytest$' README.md)
          bash -c "$command"

  windows:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    runs-on: windows-latest
    timeout-minutes: 45
    defaults:
      run:
        shell: powershell # Windows PowerShell 5.1
    env:
      PY_PYTHON: ${{ matrix.python }} # the version that `py` starts
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install and train
        run: Invoke-Expression (Select-String '^py -m venv .*digitnet train$' README.md).Line
      - name: Use it outside the checkout
        run: py .ci\try_installed.py .venv\Scripts\digitnet.exe
      - name: Install and run the tests
        run: Invoke-Expression (Select-String '^py -m venv .*pytest$' README.md).Line
