"""Spoken captions and their images: the readers for Flickr8K audio and Places audio."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from fsvae_core.data.listing import some_of
from fsvae_core.errors import InputError
from fsvae_core.thesis.images import image_features
from fsvae_core.thesis.mfcc import load_mfccs
from fsvae_core.thesis.training import Pairs

_WAV_HEADER_BYTES = 44


def _find(folders: list[Path], name: str) -> Path:
    """`name` in one of the folders, or one or two levels below, wherever its archive put it."""
    for depth in ("", "*/", "*/*/"):
        for folder in folders:
            for found in sorted(folder.glob(depth + name)):
                if "__MACOSX" not in found.parts:
                    return found
    raise InputError(f"There is no {name} in {folders[-1]}. Unpack it there, or set `images` to its folder.")


def _fields(path: Path, columns: list[str]) -> pd.DataFrame:
    """The first fields of each line of a listing."""
    try:
        table = pd.read_csv(path, sep=r"\s+", header=None, dtype=str, keep_default_na=False)
        return table.iloc[:, : len(columns)].set_axis(columns, axis="columns")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} ({error}). Each line should hold: {', '.join(columns)}."
        ) from error


def read_flickr8k_listing(folder: str | Path) -> pd.DataFrame:
    """The `wav`, `speaker` and `image` of every caption, from Flickr8K audio's two text files."""
    speakers = _fields(Path(folder) / "wav2spk.txt", ["wav", "speaker"])
    return speakers.merge(_fields(Path(folder) / "wav2capt.txt", ["wav", "image"]))


def _flickr8k(listing: Path, folders: list[Path]) -> pd.DataFrame:
    splits = [
        _fields(_find(folders, f"Flickr_8k.{part}Images.txt"), ["image"]).assign(split=split)
        for part, split in [("train", "train"), ("dev", "development"), ("test", "test")]
    ]
    table = read_flickr8k_listing(listing.parent).merge(pd.concat(splits))
    if table.empty:
        raise InputError(f"No image of {listing.parent / 'wav2capt.txt'} is in Flickr8K's split lists.")
    pictures = _find(folders, table["image"].iloc[0]).parent
    return table.assign(
        path=f"{listing.parent / 'wavs'}/" + table["wav"], image=f"{pictures}/" + table["image"]
    )


def _places_2017(listing: Path, folders: list[Path]) -> pd.DataFrame:
    root = listing.parents[1]
    table = pd.concat(
        _fields(root / "lists" / f"acl_2017_{part}_uttids", ["id"]).assign(split=split)
        for part, split in [("train", "train"), ("val", "development")]
    )
    for name, column in [("utt2wav", "wav"), ("utt2image", "image"), ("utt2spk", "speaker")]:
        table = table.merge(_fields(root / "metadata" / name, ["id", column]))
    return table.assign(
        path=f"{root}/" + table["wav"], image=f"{folders[0]}/" + table["image"].str.lstrip("/")
    )


def _places_400k(listing: Path, folders: list[Path]) -> pd.DataFrame:
    parts = []
    for file, split in [(listing, "train"), (listing.with_name("val.json"), "development")]:
        try:
            release = json.loads(file.read_bytes())
            table = pd.DataFrame(release["data"])[["wav", "image", "speaker"]].astype(str)
            # The base paths are often still those of the machine that made the release.
            audio, pictures = (folders[-1] / release[f"{kind}_base_path"] for kind in ("audio", "image"))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{file} is not a listing of Places audio ({error!r}). Download it again."
            ) from error
        audio = audio if audio.is_dir() else folders[-1]
        pictures = pictures if pictures.is_dir() and len(folders) == 1 else folders[0]
        image = f"{pictures}/" + table["image"].str.lstrip("/")
        parts.append(table.assign(path=f"{audio}/" + table["wav"], image=image, split=split))
    return pd.concat(parts)


_LAYOUTS = {
    "wav2spk.txt": ("Flickr8K", _flickr8k),
    "metadata/utt2wav": ("Places", _places_2017),
    "train.json": ("Places", _places_400k),
}


def load_captions(folder: str | Path, images: str | Path = "") -> pd.DataFrame:
    """One row a caption: `path`, `speaker`, `image` and `split`. `images` is the pictures' folder, if apart.

    Empty recordings, which Places has, are left out and counted in `attrs["empty"]`.
    """
    folders = [Path(place).expanduser() for place in (images, folder) if place] or [Path()]
    found = (
        (listing, *layout)
        for marker, layout in _LAYOUTS.items()
        for listing in [*folders[-1].glob(marker), *folders[-1].glob(f"*/{marker}")]
    )
    if not (first := next(found, None)):
        raise InputError(f"{folder} is not Flickr8K or Places audio: it has no {' or '.join(_LAYOUTS)}.")
    listing, name, read = first
    table = read(listing, folders)[["path", "speaker", "image", "split"]]
    for column, fix in [
        ("path", "Unpack all of the audio."),
        ("image", "Set `images` to the pictures' folder."),
    ]:
        if missing := [path for path in table[column].unique() if not Path(path).is_file()]:
            raise InputError(f"{len(missing)} listed files are missing: {some_of(missing)}. {fix}")
    sounding = np.array([Path(path).stat().st_size > _WAV_HEADER_BYTES for path in table["path"]], dtype=bool)
    table = table[sounding].reset_index(drop=True)
    if not {"train", "development"} <= set(table["split"]):
        raise InputError(f"{folder} needs recordings in both its training and its validation list.")
    table.attrs = {"name": name, "empty": int((~sounding).sum())}
    return table


def load_pairs(captions: pd.DataFrame, image_encoder: str, deltas: bool = True) -> Pairs:
    """The MFCCs and image features of a table of captions."""
    image_ids, paths = pd.factorize(captions["image"])
    images = image_features(paths, image_encoder)
    return Pairs(load_mfccs(captions["path"], deltas), captions["speaker"].to_numpy(str), image_ids, images)
