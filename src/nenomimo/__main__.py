"""`python -m nenomimo`."""

import sys

from nenomimo.cli import script

if __name__ == "__main__":
    sys.exit(script())
