"""The same as `seedcube train`, for a checkout."""

import sys

from seedcube.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
