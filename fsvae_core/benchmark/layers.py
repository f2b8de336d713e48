"""What each layer of an encoder holds, and how closely `embed` follows the stock model."""

import numpy as np
import pandas as pd

from fsvae_core.cache import cached
from fsvae_core.data.labels import SPEAKER
from fsvae_core.evaluation.attacks import LINEAR, attack
from fsvae_core.evaluation.statistics import resampled_interval
from fsvae_core.pool import map_jobs


def _score(X: np.ndarray, labels: pd.DataFrame, train: np.ndarray, test: np.ndarray) -> dict[str, float]:
    scores = attack(X, labels, train, test, LINEAR, seed=0)
    row: dict[str, float] = {}
    for metric in ("WFS", "EER"):
        rows = scores[scores["metric"] == metric]
        overall, each = rows["value"][rows["speaker"].isna()].mean(), rows["value"][rows["speaker"].notna()]
        # The spread over speakers, set around the score of all of them together.
        low, high = resampled_interval(each - each.mean() + overall)
        row |= {metric: overall, f"{metric} low": low, f"{metric} high": high}
    return row


@cached
def score_layers(X: np.ndarray, labels: pd.DataFrame, train: np.ndarray, test: np.ndarray) -> pd.DataFrame:
    """For each layer of (clips, layers, width): emotion WFS and speaker EER, with 95% intervals."""
    jobs = [(X[:, layer], labels[["emotion", SPEAKER]], train, test) for layer in range(X.shape[1])]
    return pd.DataFrame(map_jobs(_score, jobs, label="Scoring layers")).reset_index(names="layer")


@cached
def fidelity(X: np.ndarray, paths: list[str], encoder: str) -> pd.DataFrame:
    """For each layer of (clips, layers, width): the worst agreement of a clip with its stock vector."""
    from fsvae_core.benchmark.stock import Stock, centred_cosine

    stock = Stock(encoder).means(paths)
    worst = {"cosine": centred_cosine(X, stock).min(0), "difference": np.abs(X - stock).max((0, 2))}
    return pd.DataFrame(worst).reset_index(names="layer")
