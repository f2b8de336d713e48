"""What `fsvae embed`, `fit`, `protect` and `audit` do. Each checks its arguments before any long work."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fsvae_core.data.corpus import load_corpus
from fsvae_core.data.labels import MAX_CLASSES, SPEAKER, singles_out_a_speaker
from fsvae_core.data.listing import describe_left_out, some_of
from fsvae_core.data.release import (
    check_new,
    key_beside,
    output_files,
    read_labels,
    read_vectors,
    write_vectors,
)
from fsvae_core.data.screening import screen
from fsvae_core.data.splits import speaker_folds
from fsvae_core.errors import InputError
from fsvae_core.features.checkpoint import find_checkpoint
from fsvae_core.features.embedding import embed
from fsvae_core.files import write_csv

Names = list[str] | None


def run_embed(audio: list[str], output: Path, key: Path | None, **source: Any) -> None:
    output, key = output_files(output, key)
    clips = _screened(_gather(audio))
    X = embed(clips["path"], **_given(source))
    write_vectors(X, clips, output, key, private=True)
    print(f"{len(X):,} unprotected vectors of {X.shape[1]} dimensions are in {output}.")
    print(f"Each row's clip and labels are in {key}.")


def run_fit(
    corpus: str,
    output: Path,
    method: str,
    richness: float | None,
    attributes: Names,
    keep: Names,
    hide: Names,
    **source: Any,
) -> None:
    check_new(output)
    clips = load_corpus(corpus)
    speaker_folds(clips)
    columns = _attributes(clips, attributes)
    if not attributes:
        columns = _impersonal(clips, columns, [*(keep or []), *(hide or [])])
    hide = hide or [name for name in (SPEAKER, *columns) if name not in (keep or [])][:1]
    keep = keep or [name for name in columns if name not in hide][:1]
    if not keep or set(keep) & set(hide) or not {*keep, *hide} <= set(columns):
        raise InputError(
            f"Cannot keep {keep} and hide {hide}. Name different attributes among {some_of(columns)}, "
            "or add a label column to the corpus."
        )
    model = _method(method, richness, columns)

    if unknown := clips[SPEAKER].isna().sum():
        print(f"Left out {unknown:,} clips of unknown speakers.", file=sys.stderr)
    clips = _screened(clips.dropna(subset=SPEAKER))
    fold = speaker_folds(clips)[0]
    X = embed(clips["path"], **_given(source))
    seen = np.concatenate([fold.train, fold.development])
    model.fit(X[seen], clips[columns].iloc[seen], development=clips[SPEAKER].iloc[fold.development])
    model.save(output)

    print(f"{model.name} is in {output}. It can keep or hide the speaker, and:")
    for name in columns[1:]:
        print(f"  {name}: {some_of(sorted(clips[name].iloc[fold.train].dropna().unique()))}")
    train, development, test = (clips[SPEAKER].iloc[rows].nunique() for rows in fold)
    print(f"Speakers: {train} for training, {development} for development, {test} held out for this audit.")
    if clips.attrs["synthetic"]:
        print("The speech is synthetic: this model and these numbers say nothing about real voices.")
    print(f"\nKeeping {', '.join(keep)} and hiding {', '.join(hide)} (what is kept is exposed):", flush=True)
    labels = clips[list(dict.fromkeys(columns + _attributes(clips, None, numbers=True)))]
    _audit(model.transform(X, keep, hide), labels, train=seen, test=fold.test, unseen=fold.development)


def run_protect(
    model: Path,
    audio: list[str],
    keep: list[str],
    hide: list[str],
    output: Path,
    key: Path | None,
    encoder: str | None,
) -> None:
    from fsvae_core.models.registry import load

    output, key = output_files(output, key)
    protector = load(model)
    protector.transform(protector.state_["mean"][None], keep=keep, hide=hide)  # refuses a bad choice now
    source = _source(protector.source_, encoder)
    clips = _screened(_gather(audio))
    # Unseeded: anyone who could repeat the shuffle could undo it.
    clips = clips.iloc[np.random.default_rng().permutation(len(clips))]
    Z = protector.transform(embed(clips["path"], **source), keep=keep, hide=hide)
    write_vectors(Z, clips, output, key, private=False)
    print(f"{len(Z):,} protected vectors of {Z.shape[1]} dimensions are in {output}, in random order.")
    if (protector.name == "Label only" or getattr(protector, "richness", None) == 0) and SPEAKER not in keep:
        for name in keep:
            classes = protector.classes_.get(name, ["their names are not stored"])
            print(f"One column for each class of {name}: {', '.join(classes)}.")
    print(f"The key back to the clips is {key}. Keep it private: share only the vectors.")


def run_audit(vectors: Path, labels: Path | None, attributes: Names, output: Path | None) -> None:
    check_new(*filter(None, [output]))
    Z = read_vectors(vectors)
    labels = labels or key_beside(vectors)
    if not labels.is_file():
        raise InputError(
            f"There are no labels at {labels}. After VECTORS, name their key or a CSV of labels."
        )
    table = read_labels(labels)
    report = _audit(Z, table.filter([*_attributes(table, attributes, numbers=True), "split"]))
    if output:
        write_csv(report, output)


def _audit(Z: np.ndarray, labels: pd.DataFrame, **parts: Any) -> pd.DataFrame:
    from fsvae_core.evaluation.audit import audit, summary

    report = audit(Z, labels, **parts)
    shown = report[report["strongest"] & report["metric"].isin(["EER", "most exposed EER", "WFS", "UAR"])]
    shown = shown.sort_values(["attribute", "metric", "clips"])
    columns = ["attribute", "metric", "clips", "value", "low", "high", "chance", "attacker"]
    print(summary(report), "\nThe strongest attackers, in per cent with 95% intervals:", sep="\n")
    print(shown[columns].to_string(index=False, float_format="{:.1f}".format, na_rep="-"))
    return report


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _gather(audio: list[str]) -> pd.DataFrame:
    """One table for any mix of recordings, folders and manifests."""
    return pd.concat(
        [
            pd.DataFrame({"path": [str(path.absolute())], SPEAKER: [None]}, dtype="str")
            if (path := Path(name)).is_file() and path.suffix.lower() not in (".csv", ".tsv", ".txt")
            else load_corpus(name)
            for name in audio
        ],
        ignore_index=True,
    )


def _screened(clips: pd.DataFrame) -> pd.DataFrame:
    usable, left_out = screen(clips)
    if usable.empty:
        raise InputError(f"No clip can be used. {describe_left_out(left_out)}")
    if len(left_out):
        print(describe_left_out(left_out, most=len(left_out)), file=sys.stderr)
    return usable


def _attributes(table: pd.DataFrame, chosen: Names, numbers: bool = False) -> list[str]:
    """The label columns to use: the speaker and those chosen, or else all that hold classes."""
    columns = [name for name in table.columns if name not in ("path", "split")]
    if chosen:
        if unknown := [name for name in chosen if name not in columns]:
            raise InputError(f"Unknown attribute {unknown[0]!r}. The label columns are {some_of(columns)}.")
        return list(dict.fromkeys([SPEAKER, *chosen]))
    # Ids and remarks have about as many values as cells. So have measurements, which the audit cuts in bands.
    skipped = [
        name
        for name, column in table[columns].drop(columns=SPEAKER).items()
        if column.nunique() < 2
        or (column.nunique() > min(MAX_CLASSES, column.count() / 2) and not (numbers and _is_numeric(column)))
    ]
    if skipped:
        print(f"Not used, having one value or too many to be classes: {some_of(skipped)}.", file=sys.stderr)
    return [name for name in columns if name not in skipped]


def _impersonal(clips: pd.DataFrame, columns: list[str], wanted: list[str]) -> list[str]:
    """Without the columns that have a class of one person, whose mean in the model would be a voiceprint."""
    personal = [name for name in columns[1:] if name not in wanted and singles_out_a_speaker(clips, name)]
    if personal:
        print(f"Not learned, as a class belongs to one speaker alone: {some_of(personal)}.", file=sys.stderr)
    return [name for name in columns if name not in personal]


def _is_numeric(column: pd.Series) -> bool:
    return pd.to_numeric(column, errors="coerce").count() == column.count()


def _method(name: str, richness: float | None, columns: list[str]) -> Any:
    from fsvae_core.models.registry import METHODS

    # One of these two protects nothing, and the other needs frames.
    offered = [known for known in METHODS if known not in ("Unprotected", "Sequence FS-VAE")]
    method = {known.lower(): METHODS[known] for known in offered}.get(name.lower())
    if method is None:
        raise InputError(f"Unknown method {name!r}. Choose one of: {', '.join(offered)}.")
    if method.name == "LR-VAE" and len(columns) != 2:
        raise InputError("LR-VAE takes the speaker and one other column. Name that one with --attributes.")
    if richness is not None and not hasattr(method, "richness"):
        raise InputError(f"{method.name} has no richness. Drop --richness, or use Protector.")
    return method(**_given({"richness": richness}))


def _source(source: dict[str, Any] | None, encoder: str | None) -> dict[str, Any]:
    """The arguments with which `embed` makes the kind of vector that a model was fitted on."""
    if source is None:
        raise InputError(
            "This model was fitted on vectors that did not come from `embed`, so it cannot take audio. "
            "Call its `transform` on such vectors in Python, or fit a model with `fsvae fit`."
        )
    if encoder is None and source["encoder"].startswith("folder:"):
        raise InputError("This model was fitted with an encoder in a folder. Name the folder with --encoder.")
    if encoder is not None and find_checkpoint(encoder).name != source["encoder"]:
        raise InputError(
            f"The model was fitted with {source['encoder']}, which {encoder} is not. Name that one."
        )
    return source | _given({"encoder": encoder})
