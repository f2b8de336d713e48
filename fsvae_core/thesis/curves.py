"""Probe scores as the chapters show and judge them."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from fsvae_core.evaluation.statistics import ALPHA
from fsvae_core.thesis.activations import LAYERS

_SHORT = dict(zip(LAYERS, ["MFCC", "Conv", "Rec 1", "Rec 2", "Rec 3", "Rec 4", "Emb"], strict=True))


def draw_layers(ax: Axes, table: pd.DataFrame, score: str = "f1", **style: Any) -> None:
    """One score against the grounded model's layers, with its interval if `table` has one.

    A layer that is missing leaves a gap, not a line across it.
    """
    by_layer = table.set_index("layer").reindex(LAYERS)
    style = {"marker": "o", "markersize": 4, **style}
    [line] = ax.plot(by_layer[score].to_numpy(float), **style)
    if score == "f1" and "low" in table:
        band = [by_layer[side].to_numpy(float) for side in ("low", "high")]
        ax.fill_between(range(len(LAYERS)), band[0], band[1], color=line.get_color(), alpha=0.15, linewidth=0)
    ax.set_xticks(range(len(LAYERS)), _SHORT.values(), fontsize=8)
    ax.set_xlim(-0.4, len(LAYERS) - 0.6)


def with_interval(table: pd.DataFrame, score: str = "f1", digits: int = 2) -> list[str]:
    """Each row's score, followed by its `low` and `high`."""
    rows = table[[score, "low", "high"]].to_numpy()
    return [f"{value:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})" for value, low, high in rows]


def readable(tests: pd.DataFrame) -> pd.DataFrame:
    """Paired tests, with each interval beside its difference and `p` as text."""
    p = ["too few pairs" if pd.isna(p) else f"{p:.2g}" for p in tests["p"]]
    return tests.assign(difference=with_interval(tests, "difference", 3), p=p).drop(columns=["low", "high"])


def unanimous(outcomes: Iterable[bool]) -> str:
    """The verdict on a claim tested in several places: all must agree for it to be settled either way."""
    found = set(outcomes)
    return "holds" if found == {True} else "does not hold" if found == {False} else "inconclusive"


def paired_verdict(tests: pd.DataFrame) -> str:
    """The verdict on a claim that every `difference` is positive. One significant reversal refutes it."""
    significant, positive = tests["p"] < ALPHA, tests["difference"] > 0
    if (significant & ~positive).any():
        return "does not hold"
    return "holds" if significant.all() else "inconclusive"
