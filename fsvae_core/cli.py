"""The `fsvae` command."""

import argparse
import sys
from collections.abc import Sequence

from fsvae_core.book.commands import add_commands
from fsvae_core.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fsvae")
    add_commands(parser.add_subparsers(required=True, metavar="COMMAND"))
    arguments = parser.parse_args(argv)
    try:
        return arguments.run(arguments) or 0
    except (InputError, OSError) as error:
        print(f"fsvae: {error}", file=sys.stderr)
        return 1
