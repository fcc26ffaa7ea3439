"""`python -m gambol`, for when the `gambol` command is not on the PATH."""

import sys

from gambol.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
