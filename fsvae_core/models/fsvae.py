"""FS-VAE, the feature-scoring variational autoencoder of Huang et al."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from fsvae_core.data.labels import attribute_columns, describes_speakers
from fsvae_core.models.latent import LatentMethod, weights
from fsvae_core.models.losses import attention_penalty, diversity_loss, important, reverse_gradient
from fsvae_core.models.method import Examples, State
from fsvae_core.models.training import mlp
from fsvae_core.models.vae import Classifiers


class ScoringHeads(nn.Module):
    """Every term of equation 5 after the first."""

    def __init__(self, settings: "FSVAE", classes: list[int]) -> None:
        super().__init__()
        size = settings.latent
        self.settings = settings
        self.machines = nn.ModuleList(mlp(size, size, size) for _ in classes)
        self.classifiers, self.adversaries = (
            Classifiers(size, size, classes),
            Classifiers(size, size, classes),
        )
        self.centres = nn.Parameter(torch.randn(len(classes), size) / size**0.5)

    def scores(self, z: Tensor) -> Tensor:
        """Each attribute's scores, averaged over clips: a mask that differed by clip would leak."""
        return torch.stack([machine(z).float().sigmoid().mean(dim=0) for machine in self.machines])

    def forward(self, z: Tensor, codes: Tensor) -> Tensor:
        settings, scores = self.settings, self.scores(z)
        weighted = scores[:, None] * z
        masks = important(scores, settings.threshold)
        # An attribute's adversary sees the dimensions that are important to any other attribute.
        foreign = (masks.sum(dim=0) - masks).clamp(max=1)[:, None] * reverse_gradient(z, settings.adversary)
        loss = self.classifiers(weighted, codes) + self.adversaries(foreign, codes)
        if settings.attention:
            loss = loss + attention_penalty(scores)
        if settings.diversity:
            loss = loss + diversity_loss(weighted, self.centres, settings.scale, settings.margin)
        return loss


@dataclass(kw_only=True)
class FSVAE(LatentMethod):
    """Learns a score for every latent dimension and attribute, and masks those that score high for `hide`.

    `attention` and `diversity` switch equations 3 and 4 on; `scale` and `margin` are AM-Softmax's;
    `threshold` is equation 2's; `adversary` multiplies the reversed gradient. The thresholds for
    masking are chosen on development speakers.
    """

    name: ClassVar[str] = "FS-VAE"

    attention: bool = True
    diversity: bool = True
    scale: float = 10.0
    margin: float = 0.2
    threshold: float = 0.5
    adversary: float = 0.3

    def _train(self, x: Tensor, codes: Tensor, classes: list[int]) -> State:
        heads = ScoringHeads(self, classes)
        vae = self._train_vae(x, codes, heads)
        with torch.no_grad():
            scores = heads.scores(vae(x)[0])
        return weights(vae.encoder, "encoder") | {"scores": scores.cpu().numpy()}

    def _examples(self, X: ArrayLike, labels: pd.DataFrame, development: Iterable[Any] | None) -> Examples:
        examples = super()._examples(X, labels, development)
        seen = attribute_columns(labels, len(examples.X)).iloc[examples.train]
        self.state_["personal"] = np.array([describes_speakers(seen, name) for name in self.attributes_])
        return examples

    def _ranking(self, keep: list[int], hide: list[int]) -> np.ndarray:
        against, personal = set(hide), set(np.flatnonzero(self.state_["personal"]).tolist())
        # The speaker's dimensions score low for gender and still carry it, and the other way round.
        if against & personal:
            against |= personal - set(keep)
        return np.argsort(self.state_["scores"][sorted(against)].max(axis=0), kind="stable")

    @property
    def scores_(self) -> pd.DataFrame:
        """The frozen score of each latent dimension (rows) for each attribute (columns)."""
        return pd.DataFrame(self._fitted()["scores"].T, columns=self.attributes_)
