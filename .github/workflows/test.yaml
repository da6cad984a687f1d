name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: bash .ci/run

  # The tests that kill jobs or start a shell are written for Linux, so these run what users run.
  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    env:
      PYTHONUTF8: 1
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: pip install --constraint constraints.txt --editable ".[dev]"
      - run: pytest -q -n auto tests/library tests/fit tests/io tests/pinned tests/report
      - run: irtsim run quickstart
      - run: irtsim run dif
