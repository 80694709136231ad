#!/usr/bin/env python3
"""Run, test or install histoview on a machine that has only Python. See `python3 installer/run.py --help`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036  (this file is what an older Python meets first)
        sys.exit("histoview needs Python 3.11 or newer, and this is " + sys.version.split()[0] + ".")
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from installer.commands import main

    sys.exit(main(sys.argv[1:]))
