"""Where the wheel has the static program."""

import os

PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "shardlens-cli")
