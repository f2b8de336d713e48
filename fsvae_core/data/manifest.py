"""Manifests and label tables, as people and spreadsheets save them."""

import csv
import io
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fsvae_core.data.listing import some_of
from fsvae_core.errors import InputError

MAX_MEGABYTES = 200
MAX_ROWS = 1_000_000
_TITLE_ROWS = 20  # how far down the header may be
_GENDERS = {"m": "male", "male": "male", "f": "female", "female": "female", "unknown": None}
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["development", "dev", "validation", "valid", "val"], "development"),
    **dict.fromkeys(["test", "testing", "test1", "test2", "test3"], "test"),
}


def read_manifest(file: Path) -> pd.DataFrame:
    """A table with a `path` column, which is absolute or relative to the table."""
    table = read_table(file, required=["path"])
    if len(pathless := table.index[table["path"].isna()]):
        raise InputError(f"{file}: no path in row {some_of(pathless)}. Fill it in, or delete the row.")
    table["path"] = [_locate(file.parent, text) for text in table["path"]]
    if not any(map(os.path.exists, table["path"])):
        raise InputError(
            f"{file}: none of its files exists. Row {table.index[0]} points to {table['path'].iloc[0]}. "
            "A path must be absolute, or relative to the manifest's folder."
        )
    return standard_labels(table, file)


def read_table(file: Path, required: Sequence[str]) -> pd.DataFrame:
    """Every cell as text, under lower-case headers, indexed by row as a spreadsheet counts.

    The header is the first row that names the required columns, and the separator is the one under which
    it does. Only an empty cell is missing: `NA`, `None` and `007` stay as typed.
    """
    text = _text(file)
    try:
        separator, skipped = _find_header(text, required, file)
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise InputError(f"{file} is not a table ({error}). Save it as CSV.") from None
    header = [cell.lower() for cell in rows[skipped]]
    named = [k for k, name in enumerate(header) if name]
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise InputError(f"{file}: more than one column is called {some_of(repeated)}. Rename one.")
    body = {}
    for number, row in enumerate(rows[skipped + 1 :], skipped + 2):
        if not any(row) or [cell.lower() for cell in row] == header:
            continue
        if any(line.count(separator) >= named[-1] > 0 for line in row[-1].split("\n")[1:]):
            raise InputError(f"{file}: a quote opens in row {number} and swallows the next rows. Close it.")
        if len(row) <= named[-1] or any(row[named[-1] + 1 :]):
            raise InputError(
                f"{file}: row {number} has {len(row)} cells and the header has {named[-1] + 1}. "
                f"Give it one cell a column, with quotes around any that holds {separator!r}."
            )
        body[number] = [row[k] or None for k in named]
    if not body:
        raise InputError(f"{file} has a header but no rows. Add one row a clip.")
    return pd.DataFrame(list(body.values()), list(body), [header[k] for k in named], dtype="str")


def standard_labels(table: pd.DataFrame, file: Path) -> pd.DataFrame:
    """One spelling for what the project gives a meaning: splits, genders and the unknown speaker."""
    table = table.copy()
    if "speaker" in table:
        table["speaker"] = table["speaker"].mask(table["speaker"].str.lower() == "unknown")
    if "gender" in table:
        table["gender"] = table["gender"].map(lambda g: _GENDERS.get(g.lower(), g), na_action="ignore")
    if "split" in table and table["split"].notna().any():
        split = table["split"].str.lower().map(_SPLITS)
        if len(wrong := table["split"][split.isna()].fillna("")):
            raise InputError(
                f"{file}: the split in row {some_of(wrong.index)} is {some_of(map(repr, wrong.unique()))}. "
                "Write train, development or test in every row, or remove the column."
            )
        table["split"] = split
    for column in table.filter(["speaker", "emotion", "gender"]):
        table[column] = table[column].astype("str").str.normalize("NFC")
        _refuse_two_spellings(table[column], file)
    return table


def _refuse_two_spellings(column: pd.Series, file: Path) -> None:
    """`Anna` and `anna.` may be one person, who would then stand on both sides of a split."""
    values = column.dropna().drop_duplicates()
    bare = values.str.normalize("NFKC").str.casefold().str.split().str.join(" ").str.rstrip(".")
    if bare.duplicated().any():
        alike = values[bare == bare[bare.duplicated()].iloc[0]]
        places = some_of(f"{text!r} in row {row}" for row, text in alike.items())
        raise InputError(
            f"{file}: the {column.name} is {places}. "
            "Spell them alike if they are the same, and more differently if they are not."
        )


def _text(file: Path) -> str:
    if file.stat().st_size > MAX_MEGABYTES * 10**6:
        raise InputError(f"{file} is larger than the limit of {MAX_MEGABYTES} MB for a table. Use a part.")
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as “CSV UTF-8”.") from None
    if text.count("\n") > MAX_ROWS + 1:
        raise InputError(f"{file} has more than the limit of {MAX_ROWS:,} rows. Use a part of it.")
    return text


def _find_header(text: str, required: Sequence[str], file: Path) -> tuple[str, int]:
    lines = text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS]
    for number, line in enumerate(lines):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if set(required) <= {cell.strip().lower() for cell in cells}:
                return separator, number
    raise InputError(
        f"{file} has no header that names {some_of(required)}; it starts with {text[:80]!r}. "
        "Name the columns in the first row, with commas, semicolons or tabs between them."
    )


def _locate(folder: Path, text: str) -> str:
    text = text.replace("\\", "/")
    # macOS spells an accent as two characters in file names, and spreadsheets spell it as one.
    spellings = dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)])
    paths = [os.path.abspath(os.path.join(folder, spelling)) for spelling in spellings]
    return paths[0] if len(paths) == 1 else next(filter(os.path.exists, paths), paths[0])
