"""`python -m nenomimo`."""

import sys

from nenomimo.cli import main

if __name__ == "__main__":
    sys.exit(main())
