"""The VAE and the pieces that every method of the paper puts on its latent code."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from fsvae_core.data.labels import UNKNOWN
from fsvae_core.models.losses import vae_loss
from fsvae_core.models.training import drop, mlp


class Vae(nn.Module):
    """The encoder gives each latent dimension's mean, then its log variance."""

    def __init__(
        self, inputs: int, hidden: int, latent: int, dropout: float, weights: tuple[float, float]
    ) -> None:
        super().__init__()
        self.encoder, self.decoder = mlp(inputs, hidden, 2 * latent), mlp(latent, hidden, inputs)
        self.dropout, self.weights = dropout, weights

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """A sampled code, and equation 1."""
        mean, log_variance = self.encoder(drop(x, self.dropout)).float().chunk(2, dim=-1)
        z = mean + torch.randn_like(mean) * (0.5 * log_variance).exp()
        return z, vae_loss(x, self.decoder(z), mean, log_variance, self.weights)


def label_loss(logits: Tensor, codes: Tensor) -> Tensor:
    """Cross entropy, averaged over the clips whose label is known."""
    total = cross_entropy(logits, codes, ignore_index=UNKNOWN, reduction="sum")
    return total / (codes != UNKNOWN).sum().clamp(min=1)


class Classifiers(nn.Module):
    """One MLP for each attribute, each on its own view of the code."""

    def __init__(self, inputs: int, hidden: int, classes: Sequence[int]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(mlp(inputs, hidden, count) for count in classes)

    def views(self, z: Tensor) -> Sequence[Tensor]:
        """What each head sees. By default the views come stacked, one for each attribute."""
        return z.unbind()

    def forward(self, z: Tensor, codes: Tensor) -> Tensor:
        """The sum of their losses."""
        views = self.views(z)
        losses = [
            label_loss(head(view), row) for head, view, row in zip(self.heads, views, codes, strict=True)
        ]
        return torch.stack(losses).sum()
