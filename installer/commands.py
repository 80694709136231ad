"""The installer's command line."""

import argparse
import subprocess
from collections.abc import Sequence
from pathlib import Path

from installer import application, bundle, checkout
from installer.environment import SetupError, say

_PASSING_ON = {"demo": checkout.demo, "test": checkout.test}


def main(words: Sequence[str]) -> int:
    try:
        if words and words[0] in _PASSING_ON:
            return _PASSING_ON[words[0]](words[1:])
        options = vars(_parser().parse_args(words))
        return options.pop("command")(**options) or 0
    except (SetupError, OSError, subprocess.CalledProcessError) as error:
        say(f"Error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="installer/run.py", description="Each command does all its own set-up.")
    group = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    in_place = (checkout.demo, checkout.test, checkout.lint)
    for command in (*in_place, application.install, application.update, application.uninstall, bundle.bundle):
        parsers[command.__name__] = group.add_parser(command.__name__, help=command.__doc__)
        parsers[command.__name__].set_defaults(command=command)
    parsers["install"].add_argument("--from", dest="source", help="A wheel, a folder or a git+ URL to install.")
    parsers["bundle"].add_argument("folder", type=Path, help="A new or empty folder.")
    return parser
