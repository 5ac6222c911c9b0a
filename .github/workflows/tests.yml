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
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install -e ".[lint]"
      - run: ruff check && ruff format --check && mypy && lint-imports

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
        qt: [pyqt6]
        include:
          - { os: ubuntu-latest, python: "3.12", qt: pyside6 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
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
