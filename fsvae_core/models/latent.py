"""Methods that release some dimensions of a learned code: training it, and choosing how many."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from fsvae_core.data.labels import SPEAKER
from fsvae_core.errors import InputError
from fsvae_core.models.method import Examples, Method, Names, State
from fsvae_core.models.thresholds import choose_size
from fsvae_core.models.training import device, seeded, train
from fsvae_core.models.vae import Vae

_DEFAULT_STEPS = 1400
_FEWEST_EPOCHS = 8


def weights(network: nn.Module, prefix: str) -> State:
    return {f"{prefix}.{name}": value.cpu().numpy() for name, value in network.state_dict().items()}


def run_mlp(state: State, prefix: str, X: np.ndarray) -> np.ndarray:
    """The forward pass of a stored `mlp`."""
    hidden = X @ state[f"{prefix}.0.weight"].T + state[f"{prefix}.0.bias"]
    hidden = np.where(hidden > 0, hidden, hidden * state[f"{prefix}.1.weight"])
    return hidden @ state[f"{prefix}.2.weight"].T + state[f"{prefix}.2.bias"]


@dataclass(kw_only=True)
class LatentMethod(Method):
    """Latent size, learning rate, batch size and weight decay default to the paper's.

    `epochs=None` trains for about 1,400 steps, and 8 epochs at least. `tolerance` is the utility, in points
    of WFS or EER on development speakers, that masking may cost. `reconstruction` and `divergence`
    weight the two parts of equation 1.
    """

    tunes: ClassVar[bool] = True
    masks: ClassVar[bool] = True

    latent: int = 128
    learning_rate: float = 5e-4
    batch_size: int = 128
    weight_decay: float = 1e-6
    epochs: int | None = None
    hidden: int = 512
    dropout: float = 0.2
    reconstruction: float = 0.5
    divergence: float = 3.0
    tolerance: float = 2.0

    def __post_init__(self) -> None:
        for name in ("latent", "learning_rate", "batch_size", "epochs", "hidden"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise InputError(f"`{name}` must be above zero, not {getattr(self, name)}.")
        if not 0 <= self.dropout < 1:
            raise InputError(f"`dropout` must be from 0 to below 1, not {self.dropout}.")

    def _train(self, x: Tensor, codes: Tensor, classes: list[int]) -> State:
        """Train the networks, and give their weights."""
        raise NotImplementedError

    def _code(self, X: np.ndarray, keep: list[int]) -> np.ndarray:
        """The whole code: the encoder's mean, with no sampling."""
        return run_mlp(self.state_, "encoder", X)[:, : self.latent]

    def _ranking(self, keep: list[int], hide: list[int]) -> np.ndarray:
        """The dimensions that may be released, safest first."""
        return np.arange(self.latent)

    def _minimise(self, network: nn.Module, batch_loss: Callable[[Tensor], Tensor], rows: int) -> None:
        batches = math.ceil(rows / self.batch_size)
        epochs = self.epochs or max(round(_DEFAULT_STEPS / batches), _FEWEST_EPOCHS)
        train(
            network.to(device()),
            batch_loss,
            rows,
            steps=epochs * batches,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )

    def new_vae(self, inputs: int) -> Vae:
        return Vae(inputs, self.hidden, self.latent, self.dropout, (self.reconstruction, self.divergence))

    def _train_vae(self, x: Tensor, codes: Tensor, heads: nn.Module) -> Vae:
        """Minimise equation 1 plus `heads(z, codes)`."""
        vae = self.new_vae(x.shape[-1])

        def batch_loss(rows: Tensor) -> Tensor:
            z, loss = vae(x[rows])
            return loss + heads(z, codes[:, rows])

        self._minimise(nn.ModuleList([vae, heads]), batch_loss, len(x))
        return vae

    def _learn(self, examples: Examples) -> State:
        x = torch.tensor(examples.X[examples.train], device=device())
        codes = torch.tensor(examples.codes[:, examples.train], device=device())
        with seeded(self.seed):
            self.state_ |= self._train(x, codes, (examples.codes.max(axis=1) + 1).tolist())
        return {"sizes": self._sizes(examples)}

    def _sizes(self, examples: Examples) -> np.ndarray:
        """How many dimensions to release, for each attribute to keep (rows) and to hide (columns)."""
        sizes = np.zeros((len(examples.codes),) * 2, dtype=np.int64)
        for keep, hide in permutations(range(len(sizes)), 2):
            ranked = self._code(examples.X, [keep])[:, self._ranking([keep], [hide])]
            open_set = self.attributes_[keep] == SPEAKER
            sizes[keep, hide] = choose_size(ranked, examples, keep, open_set, self.tolerance)
        return sizes

    def _unmasked(self, keep: list[int], hide: list[int], size: int | None = None) -> np.ndarray:
        if size is None and self.masks:
            # Enough dimensions for every kept attribute, and no more than the strictest hidden one allows.
            size = self.state_["sizes"][np.ix_(keep, hide)].sum(axis=0).min()
        return self._ranking(keep, hide)[:size]

    def transform(self, X: ArrayLike, keep: Names, hide: Names, dimensions: int | None = None) -> np.ndarray:
        """The unmasked dimensions only. `dimensions` overrides the number chosen on development speakers."""
        if dimensions is not None and dimensions < 1:
            raise InputError(f"`dimensions` must be 1 or more, not {dimensions}.")
        vectors, (kept, hidden) = self._standardised(X), self._choice(keep, hide)
        return self._code(vectors, kept)[:, self._unmasked(kept, hidden, dimensions)].astype(np.float32)

    def encode(self, X: ArrayLike) -> np.ndarray:
        """The whole latent code, with nothing masked."""
        return self._code(self._standardised(X), list(range(len(self.attributes_))))
