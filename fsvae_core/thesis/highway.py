"""A recurrent highway layer (Zilly et al., 2017)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout


class _Recurrence(torch.autograd.Function):
    """`s = h * t + s * (1 - t)` for every micro-step of every frame.

    The backward pass is written out, so that its loop holds only what depends on the next step.
    """

    @staticmethod
    def forward(ctx: Any, drive: Tensor, weight: Tensor, keep: Tensor) -> Tensor:
        # drive: (frames, micro-steps, batch, 2 * width); weight: (micro-steps, width, 2 * width)
        depth, width, _ = weight.shape
        gates = drive.flatten(0, 1).clone()
        states = drive.new_zeros(len(gates) + 1, *keep.shape)
        s, R = states.unbind(), weight.unbind()
        for k, (both, h, t) in enumerate(zip(gates, gates[..., :width], gates[..., width:], strict=True)):
            both.addmm_(s[k] * keep, R[k % depth])
            torch.lerp(s[k], h.tanh_(), t.sigmoid_(), out=s[k + 1])
        ctx.save_for_backward(gates, states, weight, keep)
        return states[depth::depth].clone()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None]:
        gates, states, weight, keep = ctx.saved_tensors
        depth = len(weight)
        h, t = gates.chunk(2, dim=-1)
        carry = 1 - t
        # The new state's derivatives by the inputs of h and t; the loop scales them into gradients.
        d_gates = torch.stack([t * (1 - h * h), (h - states[:-1]) * t * carry], dim=2)
        R, d_outputs = weight.mT.contiguous().unbind(), grads[0].unbind()
        d_state = torch.zeros_like(keep)
        for k, (pair, both, c) in reversed(
            list(enumerate(zip(d_gates, d_gates.flatten(2), carry, strict=True)))
        ):
            if (k + 1) % depth == 0:
                d_state += d_outputs[k // depth]
            pair.mul_(d_state.unsqueeze(1))
            d_state.mul_(c).addcmul_(both @ R[k % depth], keep)
        d_drive = d_gates.flatten(2).unflatten(0, (-1, depth))
        inputs = (states[:-1] * keep).unflatten(0, (-1, depth))
        return d_drive, torch.einsum("tlbi,tlbo->lio", inputs, d_drive), None


class HighwayLayer(nn.Module):
    """Maps (frames, batch, inputs) to (frames, batch, width). A clip keeps its dropout masks throughout."""

    def __init__(
        self, inputs: int, width: int, micro_steps: int, input_dropout: float, state_dropout: float
    ) -> None:
        super().__init__()
        self.input_dropout, self.state_dropout = input_dropout, state_dropout
        self.input_weight = nn.Parameter(torch.empty(inputs, 2 * width).uniform_(-0.04, 0.04))
        self.state_weight = nn.Parameter(torch.empty(micro_steps, width, 2 * width).uniform_(-0.04, 0.04))
        # A gate bias of -2 starts the layer off carrying its state.
        self.bias = nn.Parameter(torch.tensor([0.0, -2.0]).repeat_interleave(width).repeat(micro_steps, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        frames, batch, _ = x.shape
        x = x * dropout(torch.ones_like(x[0]), self.input_dropout, self.training)
        keep = dropout(x.new_ones(batch, self.state_weight.shape[1]), self.state_dropout, self.training)
        first, *later = self.bias
        # The input enters at the first micro-step only.
        drive = [x @ self.input_weight + first, *(bias.expand(frames, batch, -1) for bias in later)]
        return _Recurrence.apply(torch.stack(drive, dim=1), self.state_weight, keep)
