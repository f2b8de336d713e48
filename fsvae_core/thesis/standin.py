"""What stands in for the thesis's data: a corpus's repeated sentences, paired with drawn pictures."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fsvae_core.data.splits import speaker_folds
from fsvae_core.thesis.activations import Cell, make_cells
from fsvae_core.thesis.captions import load_pairs
from fsvae_core.thesis.mfcc import load_mfccs
from fsvae_core.thesis.network import GroundedSettings
from fsvae_core.thesis.pictures import picture_file
from fsvae_core.thesis.training import Pairs

_MOST_SENTENCES = 200
NO_SENTENCES = (
    "The stand-in pairs each sentence with a picture, so it needs a `sentence` label on every clip, with "
    f"2 to {_MOST_SENTENCES} sentences that several speakers say. This corpus has none such."
)


@dataclass(frozen=True)
class StandIn:
    """The first fold's three parts, and the speaker and gender of each test clip."""

    train: Pairs
    development: Pairs
    test: Pairs
    test_labels: pd.DataFrame


def has_sentences(clips: pd.DataFrame) -> bool:
    if "sentence" not in clips or clips["sentence"].isna().any():
        return False
    voices = clips.groupby("sentence")["speaker"].nunique()
    return 2 <= len(voices) <= _MOST_SENTENCES and bool(voices.median() > 2)


def stand_in(clips: pd.DataFrame, image_encoder: str) -> StandIn:
    """Pair each clip with the picture drawn for its sentence, and split by speaker."""
    numbers, sentences = pd.factorize(clips["sentence"], sort=True)
    pictures = np.array([str(picture_file(number)) for number in range(len(sentences))])
    pairs = load_pairs(clips.assign(image=pictures[numbers]), image_encoder)
    fold = speaker_folds(clips)[0]
    labels = clips.iloc[fold.test].filter(["speaker", "gender"])
    return StandIn(pairs.take(fold.train), pairs.take(fold.development), pairs.take(fold.test), labels)


def stand_in_settings(width: int, epochs: int, seed: int, quick: bool) -> GroundedSettings:
    """The paper's model, narrower, and with larger steps to make up for fewer of them."""
    if quick:
        return GroundedSettings(width=32, epochs=4, learning_rate=3e-3, seed=seed)
    return GroundedSettings(width=width, epochs=epochs, learning_rate=1e-3, seed=seed)


def corpus_cells(clips: pd.DataFrame) -> list[Cell]:
    """The thesis's first layer, time-averaged MFCCs, for any corpus."""
    means = np.stack([frames.mean(axis=0) for frames in load_mfccs(clips["path"])])
    return make_cells(f"{clips.attrs['name']} (stand-in)", {"MFCC": means}, clips)
