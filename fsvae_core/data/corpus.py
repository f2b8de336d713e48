"""A corpus is a frame: one row a clip, with its path and its labels."""

import os
from pathlib import Path

import pandas as pd

from fsvae_core.data.audio import SUFFIXES, audio_files
from fsvae_core.data.layouts import READERS
from fsvae_core.data.manifest import read_manifest
from fsvae_core.data.splits import check_speakers_apart, has_official_split
from fsvae_core.errors import InputError

DEMO = Path(__file__).with_name("demo")
_ORDER = ["path", "speaker", "emotion", "gender", "age_band", "sentence", "split"]


def load_corpus(path: str | Path) -> pd.DataFrame:
    """Read a corpus's list of clips and their labels, without opening the audio.

    `path` is a folder of CREMA-D, MSP-Podcast, RAVDESS, EmoDB or IEMOCAP, a CSV manifest (or a folder
    that holds `manifest.csv`), a plain folder of audio, or `"demo"` for the embedded synthetic corpus.

    Every column is text, and what is not known is missing. `path` and `speaker` are always there;
    `emotion`, `gender`, `age_band`, `sentence`, `split` and a manifest's own columns where the corpus
    has them. `attrs["name"]` names the corpus, and `attrs["synthetic"]` is true for the demo.

    >>> load_corpus("demo").attrs
    {'name': 'the demo corpus', 'synthetic': True}
    """
    location = Path(os.path.abspath(DEMO if path == "demo" else os.path.expanduser(path)))
    if not str(path) or not location.exists():
        raise InputError(f"There is no corpus at {str(path)!r}. Give a folder, a CSV manifest, or `demo`.")
    if (location / "manifest.csv").is_file():
        location /= "manifest.csv"
    if location.is_dir():
        name, clips = _read_folder(location)
    else:
        name = location.parent.name if location.stem == "manifest" else location.stem
        clips = read_manifest(location)
    known = [c for c in clips if clips[c].notna().any()]
    columns = ["path", "speaker", *(c for c in _ORDER if c in known), *known]
    clips = clips.reindex(columns=list(dict.fromkeys(columns))).astype("str").reset_index(drop=True)
    if has_official_split(clips):
        check_speakers_apart(clips)
    synthetic = location.parent.resolve() == DEMO.resolve()
    clips.attrs = {"name": "the demo corpus" if synthetic else name, "synthetic": synthetic}
    return clips


def _read_folder(folder: Path) -> tuple[str, pd.DataFrame]:
    files = audio_files(folder)
    for name, reader in READERS.items():
        if (clips := reader(folder, files)) is not None:
            return name, clips
    if not files:
        raise InputError(f"{folder} holds no audio ({', '.join(SUFFIXES)}). Unpack or convert it there.")
    return folder.name, pd.DataFrame({"path": files})
