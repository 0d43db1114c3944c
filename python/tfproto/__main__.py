"""`python -m tfproto`."""

import sys

from tfproto.cli import main

if __name__ == "__main__":
    sys.exit(main())
