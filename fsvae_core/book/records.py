"""A run's folder: `chapters/NAME.ipynb`, `results/`, and a record of each chapter in `results/runs/`.

The published `book/` has the same shape. A record lists the chapter's result files. The runner adds `key`
last of all, so a record with a key stands for a finished chapter.
"""

import json
from pathlib import Path
from typing import Any

from fsvae_core.errors import InputError
from fsvae_core.files import atomic_write

Record = dict[str, Any]


def chapter_path(folder: Path, name: str) -> Path:
    return folder / "chapters" / f"{name}.ipynb"


def result_path(results: Path, file: str) -> Path:
    path = results / file
    if not path.resolve().is_relative_to(results.resolve()):
        raise InputError(f"The result {file!r} would lie outside the results folder. Give it a plain name.")
    return path


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def read_record(results: Path, name: str) -> Record:
    """A chapter's record. A missing or damaged one reads as that of a chapter that never ran."""
    try:
        return json.loads((results / "runs" / f"{name}.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return {"files": []}


def read_records(results: Path) -> dict[str, Record]:
    return {path.stem: read_record(results, path.stem) for path in sorted(results.glob("runs/[!.]*.json"))}


def write_record(results: Path, name: str, record: Record) -> None:
    write_bytes(results / "runs" / f"{name}.json", f"{json.dumps(record, indent=1)}\n".encode())


def forget_results(results: Path, name: str) -> None:
    """Remove a chapter's result files and its record."""
    for file in [*read_record(results, name)["files"], f"runs/{name}.json"]:
        result_path(results, file).unlink(missing_ok=True)


def forget(folder: Path, name: str) -> None:
    """Remove all that a chapter left in a run's folder."""
    chapter_path(folder, name).unlink(missing_ok=True)
    forget_results(folder / "results", name)


def chapter_files(folder: Path, name: str) -> list[Path]:
    """A chapter's executed notebook, its results and, last, its record."""
    results = folder / "results"
    files = [*read_record(results, name)["files"], f"runs/{name}.json"]
    return [chapter_path(folder, name), *(result_path(results, file) for file in files)]


def finished(folder: Path, name: str) -> bool:
    record = read_record(folder / "results", name)
    return "key" in record and all(path.is_file() for path in chapter_files(folder, name))


def copy_chapter(source: Path, target: Path, name: str) -> list[Path]:
    """Copy a chapter from one run's folder to another. Returns the new files."""
    files = {target / file.relative_to(source): file.read_bytes() for file in chapter_files(source, name)}
    for path, content in files.items():
        write_bytes(path, content)
    return list(files)
