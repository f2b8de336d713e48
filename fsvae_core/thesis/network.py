"""The visually grounded speech model of Chrupała, Gelderloos and Alishahi (2017)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fsvae_core.thesis.highway import HighwayLayer


@dataclass(frozen=True)
class GroundedSettings:
    """The defaults are the paper's for Flickr8K. `reversal` weighs a speaker adversary, which it lacks."""

    channels: int = 64
    kernel: int = 6
    stride: int = 2
    width: int = 1024
    layers: int = 4
    micro_steps: int = 2
    attention: int = 128
    input_dropout: float = 0.25
    state_dropout: float = 0.1
    margin: float = 0.2
    learning_rate: float = 2e-4
    max_gradient_norm: float = 2.0
    batch_size: int = 32
    epochs: int = 25
    reversal: float = 0.0
    seed: int = 0


def _time_average(x: Tensor, lengths: Tensor) -> Tensor:
    heard = torch.arange(len(x), device=x.device)[:, None] < lengths
    return (x * heard[..., None]).sum(dim=0) / lengths[:, None]


class GroundedModel(nn.Module):
    """Maps utterances and image features to unit vectors in one space."""

    def __init__(self, frame_values: int, image_values: int, settings: GroundedSettings) -> None:
        super().__init__()
        s = self.settings = settings
        self.convolution = nn.Conv1d(frame_values, s.channels, s.kernel, s.stride, s.kernel - 1, bias=False)
        self.recurrent = nn.ModuleList(
            HighwayLayer(inputs, s.width, s.micro_steps, s.input_dropout, s.state_dropout)
            for inputs in [s.channels] + [s.width] * (s.layers - 1)
        )
        self.attention = nn.Sequential(nn.Linear(s.width, s.attention), nn.Tanh(), nn.Linear(s.attention, 1))
        self.image_map = nn.Linear(image_values, s.width)

    def encode_images(self, features: Tensor) -> Tensor:
        return normalize(self.image_map(features))

    def encode_speech(self, frames: Tensor, lengths: Tensor) -> list[Tensor]:
        """Equation 3.2, on zero-padded (frames, batch, values).

        Returns each layer's average over time with padding left out, from the input to the embedding.
        """
        averages = [_time_average(frames, lengths)]
        x = self.convolution(frames.permute(1, 2, 0)).permute(2, 0, 1).contiguous()
        lengths = (lengths + self.settings.kernel - 2) // self.settings.stride + 1
        averages.append(_time_average(x, lengths))
        for depth, layer in enumerate(self.recurrent):
            x = layer(x) + x if depth else layer(x)
            averages.append(_time_average(x, lengths))
        padding = torch.arange(len(x), device=x.device)[:, None] >= lengths
        weights = self.attention(x).masked_fill(padding[..., None], -torch.inf).softmax(dim=0)
        return [*averages, normalize((weights * x).sum(dim=0))]


def margin_loss(utterances: Tensor, images: Tensor, image_ids: Tensor, margin: float = 0.2) -> Tensor:
    """Equation 3.1 on unit vectors, averaged over the negatives: the batch's pairs with another image."""
    distance = 1 - utterances @ images.T
    matched = distance.diagonal()
    other_utterance = (margin + matched[None, :] - distance).relu()
    other_image = (margin + matched[:, None] - distance).relu()
    negative = image_ids[:, None] != image_ids[None, :]
    return ((other_utterance + other_image) * negative).sum() / negative.sum().clamp(min=1)
