"""The activations that van der Laan published, as the cells of the thesis's experiments."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from fsvae_core.errors import InputError

LAYERS = ("MFCC", "Convolutional", "Recurrent 1", "Recurrent 2", "Recurrent 3", "Recurrent 4", "Embedding")
GENDERS = ["male", "female"]
DATASETS = ("Flickr8K", "Places")
_FILES = {"mfcc": LAYERS[:1], "conv": LAYERS[1:2], "rec": LAYERS[2:6], "emb": LAYERS[6:]}
# The recording behind this row of Places was missing: its gender is a placeholder, not a label.
_UNHEARD_ROW = 853


@dataclass(frozen=True)
class Cell:
    """One layer of one dataset, to be probed for one target: `"speaker"` or `"gender"`."""

    dataset: str
    target: str
    layer: str
    X: np.ndarray
    y: np.ndarray
    speakers: np.ndarray

    @property
    def key(self) -> dict[str, str]:
        return {"dataset": self.dataset, "target": self.target, "layer": self.layer}

    @property
    def test_share(self) -> float:
        return 0.4 if self.dataset == "Places" else 0.33

    def split(self, seed: int = 123) -> list[np.ndarray]:
        """Training and test rows, by default the thesis's own. It stratifies for gender only."""
        strata = self.y == "female" if self.target == "gender" else None
        rows = np.arange(len(self.y))
        return train_test_split(rows, test_size=self.test_share, random_state=seed, stratify=strata)


def make_cells(dataset: str, layers: dict[str, np.ndarray], labels: pd.DataFrame) -> list[Cell]:
    """A cell for each layer and each of `labels`' speaker and gender, on the rows where that is known."""
    speakers = labels["speaker"].to_numpy(str)
    cells = [Cell(dataset, "speaker", layer, X, speakers, speakers) for layer, X in layers.items()]
    if "gender" in labels and set(GENDERS) <= set(labels["gender"].dropna()):
        known = labels["gender"].isin(GENDERS).to_numpy()
        y = labels["gender"][known].to_numpy(str)
        cells += [Cell(dataset, "gender", layer, X[known], y, speakers[known]) for layer, X in layers.items()]
    return cells


def _read(path: Path, rows: int | None = None) -> np.ndarray:
    try:
        array = np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as a NumPy array ({error}). Download it again.") from error
    if rows is not None and len(array) != rows:
        raise InputError(f"{path} has {len(array)} rows for {rows} speaker labels. Download both again.")
    return array


def _dataset_cells(folder: Path, dataset: str) -> list[Cell]:
    paths = {part: folder / f"{dataset.lower()}_val_{part}.npy" for part in ("spk", "gender", *_FILES)}
    present = [part for part in _FILES if paths[part].exists()]
    if not present:
        return []
    speakers = _read(paths["spk"]).astype(str)
    n = len(speakers)
    layers: dict[str, np.ndarray] = {}
    for part in present:
        stack = _read(paths[part], n).astype(float).reshape(n, len(_FILES[part]), -1)
        layers |= dict(zip(_FILES[part], stack.swapaxes(0, 1), strict=True))
    if dataset == "Places" and "MFCC" in layers:
        layers["MFCC"] = (layers["MFCC"] - layers["MFCC"].mean(axis=0)) / layers["MFCC"].std(axis=0)

    labels = pd.DataFrame({"speaker": speakers})
    if paths["gender"].exists():
        gender = pd.Series(np.where(_read(paths["gender"], n) == 1, "female", "male"))
        labels["gender"] = gender.drop(_UNHEARD_ROW, errors="ignore") if dataset == "Places" else gender
    return make_cells(dataset, layers, labels)


def load_cells(folder: str | Path) -> list[Cell]:
    """Those of the 28 cells whose files, such as `places_val_conv.npy`, are in `folder`."""
    cells = [cell for dataset in DATASETS for cell in _dataset_cells(Path(folder).expanduser(), dataset)]
    if not cells:
        raise InputError(
            f"{folder} holds no file such as flickr8k_val_mfcc.npy or places_val_conv.npy. Set `activations` "
            "to the data folder of github.com/markvdlaan93/vgs-speaker-identification."
        )
    return cells
