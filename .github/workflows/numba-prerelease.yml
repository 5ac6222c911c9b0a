name: numba pre-release

# The vector type in core/kernels/lanes.py uses numba's private API. Learn of a break before users do.
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  kernels:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: sudo bash .ci/system-packages
      - run: python -m pip install -e ".[test]"
      - run: python -m pip install --pre --upgrade numba llvmlite
      - run: python -m pytest tests/core tests/test_environment.py
