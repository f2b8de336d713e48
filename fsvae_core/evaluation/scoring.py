"""A quick linear measure of what vectors hold, for choosing layers and thresholds."""

import numpy as np
import pandas as pd

from fsvae_core.data.labels import SPEAKER
from fsvae_core.evaluation.attacks import LINEAR, attack


def linear_leaks(
    Z: np.ndarray, labels: pd.DataFrame, train: np.ndarray, test: np.ndarray
) -> dict[str, float]:
    """The speaker's EER and every other column's WFS, in per cent."""
    scores = attack(Z, labels, train, test, LINEAR, seed=0)
    scores = scores[scores["speaker"].isna() & scores["metric"].isin(["EER", "WFS"])]
    return dict(zip(scores["attribute"], scores["value"], strict=True))


def linear_scores(
    X: np.ndarray, labels: pd.DataFrame, train: np.ndarray, test: np.ndarray
) -> dict[str, float]:
    """Emotion WFS by logistic regression and speaker EER by LDA and cosine, in per cent."""
    leaks = linear_leaks(np.asarray(X), labels[["emotion", SPEAKER]], train, test)
    return {"wfs": leaks.get("emotion", np.nan), "eer": leaks.get(SPEAKER, np.nan)}
