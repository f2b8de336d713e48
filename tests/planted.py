"""Generated vectors whose factors are known."""

import numpy as np
import pandas as pd

EMOTIONS = np.array(["angry", "happy", "neutral", "sad"])


def planted(speakers=30, clips=40, width=32, seed=0):
    """Emotion in columns 0-3, speaker in 4-11 (gender in 4), noise in all. Ids are `person-NN`."""
    random = np.random.default_rng(seed)
    who, emotion = np.repeat(np.arange(speakers), clips), np.tile(np.arange(clips) % 4, speakers)
    X = random.normal(size=(len(who), width))
    X[:, :4] += 4 * np.eye(4)[emotion]
    X[:, 5:12] += 2.5 * random.normal(size=(speakers, 7))[who]
    X[:, 4] += 5 * (who % 2)
    labels = pd.DataFrame(
        {
            "emotion": EMOTIONS[emotion],
            "speaker": [f"person-{number:02}" for number in who],
            "gender": np.where(who % 2, "female", "male"),
        }
    )
    return X.astype(np.float32), labels
