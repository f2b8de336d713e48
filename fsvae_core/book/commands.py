"""The `book`, `sweep` and `notebooks` commands. Heavy imports wait until one runs, to keep --help quick."""

import argparse
import os
import signal
import zlib
from pathlib import Path

from fsvae_core.errors import InputError


def _prepare(args: argparse.Namespace) -> Path:
    from fsvae_core.book.project import find_project

    for variable, value in (("FSVAE_WORKERS", args.workers), ("FSVAE_SCHEDULER", args.scheduler)):
        if value is not None:
            os.environ[variable] = str(value)
    # Ctrl-C ends the run at once, and the kernels follow their parent. Finished work is already on disk.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return find_project(args.project)


def _book(args: argparse.Namespace) -> None:
    from fsvae_core.book.building import build, render_published

    project = _prepare(args)
    if args.html:
        if args.corpus or args.parameter or args.only or args.quick is not None:
            raise InputError("--html executes nothing, so it takes no corpus, parameters or chapters.")
        front_page = render_published(project, args.output or Path("_build/published"))
    else:
        if args.publish and not args.corpus:
            raise InputError(
                "Publishing replaces the book's results. Name the corpus: make publish CORPUS=PATH"
            )
        if malformed := [pair for pair in args.parameter if "=" not in pair]:
            raise InputError(f"Write the parameter {malformed[0]!r} as NAME=VALUE.")
        corpus = args.corpus or "demo"
        name = "publish" if args.publish else _run_name(corpus)
        quick = corpus == "demo" if args.quick is None else args.quick
        parameters = dict(pair.split("=", 1) for pair in args.parameter)
        output = args.output or Path("_build", name)
        front_page = build(project, output, corpus, quick, parameters, args.only, args.publish)
    print(f"The book is at {front_page}")


def _run_name(corpus: str) -> str:
    """A folder for each corpus: many are called `manifest.csv` or `data`, so the name alone will not do."""
    path = Path(corpus).resolve()
    return corpus if corpus == "demo" else f"book-{path.stem}-{zlib.crc32(bytes(path)):08x}"


def _sweep(args: argparse.Namespace) -> None:
    from fsvae_core.book.sweep import sweep
    from fsvae_core.files import write_csv

    folder = Path("_build", f"sweep-{args.file.stem}")
    table = sweep(_prepare(args), args.file, folder)
    output = args.output or folder / "table.csv"
    write_csv(table, output)
    print(f"{len(table)} rows are in {output}")


def _notebooks(args: argparse.Namespace) -> None:
    from fsvae_core.book.project import copy_sources, find_project

    if taken := [name for name in ("nb", "book", "_config.yml", "_toc.yml") if (args.folder / name).exists()]:
        raise InputError(f"{args.folder / taken[0]} exists and would be overwritten. Choose a new folder.")
    copy_sources(find_project(), args.folder)
    print(f"The notebooks are in {args.folder / 'nb'}. Edit them, then run `fsvae book` in {args.folder}.")


def add_commands(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add the commands to the `fsvae` command line. Each sets `run`, a function of the parsed arguments."""
    about = "execute the notebooks and render the book"
    book = subparsers.add_parser("book", help=about, description=about)
    book.add_argument("--corpus", metavar="PATH", help="corpus folder or manifest (default: the demo corpus)")
    book.add_argument(
        "-p",
        "--parameter",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="for every notebook that declares NAME; NOTEBOOK.NAME=VALUE for one",
    )
    book.add_argument(
        "--only",
        nargs="+",
        action="extend",
        default=[],
        metavar="NOTEBOOK",
        help="execute just these notebooks",
    )
    book.add_argument(
        "--quick",
        action=argparse.BooleanOptionalAction,
        help="small settings (default: on for the demo only)",
    )
    book.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="default: a folder in _build/")
    mode = book.add_mutually_exclusive_group()
    mode.add_argument("--publish", action="store_true", help="also replace book/chapters and book/results")
    mode.add_argument("--html", action="store_true", help="render the published book, executing nothing")
    book.set_defaults(run=_book)

    about = "run one notebook over a grid of parameters, into one table"
    sweep = subparsers.add_parser("sweep", help=about, description=about)
    sweep.add_argument("file", type=Path, metavar="YAML", help="gives notebook, table and sweep")
    sweep.add_argument("-o", "--output", type=Path, metavar="CSV", help="default: in _build/sweep-NAME/")
    sweep.set_defaults(run=_sweep)

    for parser in (book, sweep):
        parser.add_argument(
            "--project", metavar="FOLDER", help="default: here if nb/ is here, else the package"
        )
        parser.add_argument("--workers", type=int, metavar="N", help="default: one for each core")
        parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    about = "copy the notebooks and the book's pages into a folder, for editing"
    notebooks = subparsers.add_parser("notebooks", help=about, description=about)
    notebooks.add_argument("folder", type=Path, metavar="FOLDER")
    notebooks.set_defaults(run=_notebooks)
