"""`shardlens-cli` and `python -m shardlens`: both become the static program."""

import os
import sys

from ._program import PROGRAM


def main() -> None:
    os.execv(PROGRAM, ["shardlens-cli", *sys.argv[1:]])


if __name__ == "__main__":
    main()
