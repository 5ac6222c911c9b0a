name: tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: python -m pip install -e ".[lint]"
      - run: ruff check && ruff format --check && mypy && lint-imports

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        qt: [pyqt6]
        include:
          - { os: ubuntu-latest, qt: pyside6 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - if: runner.os == 'Linux'
        run: sudo bash .ci/system-packages
      - if: runner.os == 'Windows'
        name: Provide OpenGL
        uses: pyvista/setup-headless-display-action@v3
      - run: python -m pip install -e ".[test]" "napari[${{ matrix.qt }}]"
      - run: python -m pytest
        env:
          QT_API: ${{ matrix.qt }}
          PYTEST_QT_API: ${{ matrix.qt }}
