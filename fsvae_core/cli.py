"""The `fsvae` command's arguments. The work is in `commands.py`, imported late to keep --help quick."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from fsvae_core.book import commands as book
from fsvae_core.errors import InputError
from fsvae_core.thesis import commands as thesis


def build_parser() -> argparse.ArgumentParser:
    about = "Measure what speech vectors reveal, and hide it."
    parser = argparse.ArgumentParser(prog="fsvae", description=about)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    embed, fit, protect, audit = (
        subparsers.add_parser(name, help=about, description=about)
        for name, about in {
            "embed": "turn recordings into unprotected vectors",
            "fit": "fit a protector on a labelled corpus, and audit it on held-out speakers",
            "protect": "turn recordings into vectors that keep some attributes and hide others",
            "audit": "attack vectors, from this tool or any other, and report what they give away",
        }.items()
    )
    book.add_commands(subparsers)
    thesis.add_commands(subparsers)

    fit.add_argument("corpus", metavar="CORPUS", help="a folder in a known layout, a manifest, or `demo`")
    fit.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="a new file")
    fit.add_argument("--method", default="Protector", help="Protector (default), FS-VAE, LEACE, ...")
    fit.add_argument("--richness", type=float, metavar="0..1", help="Protector's dial (default 0: strict)")
    _add_names(fit, "--attributes", "the label columns to learn (default: all)")
    _add_names(fit, "--keep", "for the audit only (default: emotion)")
    _add_names(fit, "--hide", "for the audit only (default: speaker)")

    protect.add_argument("model", type=Path, metavar="MODEL", help="from `fsvae fit`")
    _add_names(protect, "--keep", "attributes that the vectors should still show", required=True)
    _add_names(protect, "--hide", "attributes that they should not", required=True)
    protect.add_argument("--encoder", metavar="FOLDER", help="only if the model was fitted with a folder")

    audit.add_argument("vectors", type=Path, metavar="VECTORS", help=".npz, .npy or CSV; one row a clip")
    audit.add_argument(
        "labels", type=Path, nargs="?", metavar="LABELS", help="CSV, one row a vector (default: the key)"
    )
    _add_names(audit, "--attributes", "the label columns to attack (default: all)")
    audit.add_argument("-o", "--output", type=Path, metavar="CSV", help="a new file for every attack's score")

    for command in (embed, protect):
        command.add_argument("audio", nargs="+", metavar="AUDIO", help="recordings, folders or manifests")
        command.add_argument(
            "-o", "--output", type=Path, required=True, metavar="OUT", help="a new .npz, .npy or .csv file"
        )
        command.add_argument(
            "--key", type=Path, metavar="CSV", help="private table of each row's clip (default: OUT.key.csv)"
        )
    for command in (embed, fit):
        command.add_argument("--encoder", help="hub name or folder (default: the recommended one)")
        command.add_argument("--layer", type=int, help="as in hidden_states (default: the recommended one)")
    for command in (embed, fit, protect):
        command.add_argument("--scheduler", metavar="ADDRESS", help="embed on this Dask cluster")
    for command in (embed, fit, protect, audit):
        command.set_defaults(run=_run)
    return parser


def _add_names(parser: argparse.ArgumentParser, option: str, help: str, required: bool = False) -> None:
    parser.add_argument(option, nargs="+", action="extend", required=required, metavar="NAME", help=help)


def _run(arguments: argparse.Namespace) -> None:
    from fsvae_core import commands

    options = {name: value for name, value in vars(arguments).items() if name != "run"}
    if scheduler := options.pop("scheduler", None):
        os.environ["FSVAE_SCHEDULER"] = scheduler
    getattr(commands, f"run_{options.pop('command')}")(**options)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except (InputError, OSError) as error:
        print(f"fsvae: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fsvae: stopped. The same command resumes from the cache.", file=sys.stderr)
        return 130
    return 0
