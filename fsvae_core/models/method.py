"""What every protection method shares: the two verbs, their checks, and saving."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fsvae_core.data.labels import SPEAKER, as_vectors, attribute_columns, class_codes, singles_out_a_speaker
from fsvae_core.errors import InputError
from fsvae_core.models.discriminants import standard_scale
from fsvae_core.models.storage import write_model

State = dict[str, np.ndarray]
Names = str | Sequence[str]

_DEVELOPMENT_SHARE = 4  # one speaker in four
_FEWEST_SPEAKERS = 2


class Examples(NamedTuple):
    """Standardised vectors, a row of class codes for each attribute, and the rows of the two parts."""

    X: np.ndarray
    codes: np.ndarray
    train: np.ndarray
    development: np.ndarray


@dataclass(kw_only=True)
class Method:
    """Fitted once on labelled vectors; then `transform` keeps some attributes and hides others.

    After `fit`, `classes_` lists each attribute's classes, unless they would name a speaker.

    A subclass declares its settings as dataclass fields, and writes `_learn` and `_release`.
    """

    name: ClassVar[str]
    # A method that tunes nothing learns from every speaker, unless some are named as development speakers.
    tunes: ClassVar[bool] = False

    seed: int = 0

    def _learn(self, examples: Examples) -> State:
        """Everything learned, as named arrays."""
        raise NotImplementedError

    def _release(self, X: np.ndarray, keep: list[int], hide: list[int]) -> np.ndarray:
        """Protect standardised vectors. Attributes are given by their place in `attributes_`."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, labels: pd.DataFrame, development: Iterable[Any] | None = None) -> Self:
        """Learn from vectors and two or more label columns. Empty label cells are allowed.

        `development` names the speakers to keep out of training, for the method's own tuning.
        """
        examples = self._examples(X, labels, development)
        self.state_ |= self._learn(examples)
        return self

    def trained_as(self) -> "Method":
        """The method whose training this one shares, so that an experiment runs it once."""
        return self

    def _examples(self, X: ArrayLike, labels: pd.DataFrame, development: Iterable[Any] | None) -> Examples:
        """Check the input, and learn its scale."""
        vectors = as_vectors(X)
        labels = attribute_columns(labels, len(vectors))
        if labels.shape[1] < 2:
            raise InputError(
                f"Fitting needs two label columns, one to keep and one to hide; got {list(labels.columns)}."
            )
        aside = self._development_rows(labels, development)
        train = np.flatnonzero(~aside)
        for name, column in labels.items():
            if column[train].nunique() < 2:
                raise InputError(
                    f"Column {name!r} has fewer than two different values among the training rows. "
                    "Add clips with other values, or leave the column out."
                )
        self.attributes_ = [str(name) for name in labels.columns]
        self.classes_ = {
            name: sorted(labels[name][train].dropna().astype("string").unique())
            for name in self.attributes_
            if not singles_out_a_speaker(labels.iloc[train], name)
        }
        self.source_: dict[str, Any] | None = getattr(X, "source", None)
        mean, spread = standard_scale(vectors[train])
        codes = np.stack([class_codes(column) for _, column in labels.items()])
        self.state_: State = {"mean": mean, "spread": spread}
        return Examples((vectors - mean) / spread, codes, train, np.flatnonzero(aside))

    def _development_rows(self, labels: pd.DataFrame, development: Iterable[Any] | None) -> np.ndarray:
        speakers = (labels[SPEAKER] if SPEAKER in labels else labels.index.to_series()).astype("string")
        everyone = np.sort(speakers.dropna().unique().to_numpy())
        if development is not None:
            chosen = {str(speaker) for speaker in development}
            if unknown := sorted(chosen - set(everyone)):
                raise InputError(f"`development` names speakers who are not in the labels: {unknown[:5]}.")
        elif self.tunes:
            count = max(len(everyone) // _DEVELOPMENT_SHARE, _FEWEST_SPEAKERS)
            chosen = set(np.random.default_rng(self.seed).permutation(everyone)[:count])
        else:
            chosen = set()
        if self.tunes and min(len(chosen), len(everyone) - len(chosen)) < _FEWEST_SPEAKERS:
            raise InputError(
                f"Too few speakers: {self.name} needs two to train on and two more to tune on, and there are "
                f"{len(everyone)} with {len(chosen)} set aside. Add speakers."
            )
        return speakers.isin(chosen).to_numpy()

    def transform(self, X: ArrayLike, keep: Names, hide: Names) -> np.ndarray:
        """Protected vectors, one row for each row of `X`. `keep` and `hide` are names or lists of names."""
        return self._release(self._standardised(X), *self._choice(keep, hide)).astype(np.float32)

    def _fitted(self) -> State:
        if not hasattr(self, "state_"):
            raise InputError(
                f"This {self.name} has not been fitted. Call `fit` first, or `load` a saved one."
            )
        return self.state_

    def _standardised(self, X: ArrayLike) -> np.ndarray:
        state, vectors, source = self._fitted(), as_vectors(X), getattr(X, "source", None)
        if source and self.source_ and source != self.source_:
            raise InputError(
                f"The model was fitted on vectors from {self.source_}, but these come from {source}. "
                "Embed the clips with the model's encoder and layer."
            )
        if vectors.shape[1] != len(state["mean"]):
            raise InputError(
                f"The model was fitted on vectors of {len(state['mean'])} dimensions, but these have "
                f"{vectors.shape[1]}. Embed the clips as its training clips were."
            )
        return (vectors - state["mean"]) / state["spread"]

    def _places(self, names: Names) -> list[int]:
        self._fitted()
        names = [names] if isinstance(names, str) else list(names or [])
        if not names:
            raise InputError(f"Name at least one attribute to keep and one to hide, from {self.attributes_}.")
        if unknown := [name for name in names if name not in self.attributes_]:
            raise InputError(
                f"Unknown attribute {unknown[0]!r}. The model was fitted with {self.attributes_}: "
                "choose among those, or fit again with that label column."
            )
        return [self.attributes_.index(name) for name in dict.fromkeys(names)]

    def _choice(self, keep: Names, hide: Names) -> tuple[list[int], list[int]]:
        kept, hidden = self._places(keep), self._places(hide)
        if both := set(kept) & set(hidden):
            raise InputError(f"{self.attributes_[min(both)]!r} cannot be both kept and hidden. Choose one.")
        return kept, hidden

    def save(self, path: str | Path) -> None:
        """Write one safetensors file, which `fsvae_core.load` opens. It names no training speaker."""
        state = self._fitted()
        description = {
            "settings": asdict(self),
            "attributes": self.attributes_,
            "classes": self.classes_,
            "source": self.source_,
        }
        write_model(path, {"method": self.name} | description, state)
