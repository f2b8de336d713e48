"""A corpus unlike CREMA-D, cut from the demo: 10 speakers, awkward labels, unequal classes, 48 kHz."""

import csv

import soundfile
import soxr

from fsvae_core.data.audio import load_audio
from fsvae_core.data.corpus import load_corpus

SPEAKERS = ["007", "7", "NA", "Zoë", "=1+1", "a,b", "x_y*z", "None", "1e3", "$\\bad{$"]
# The demo's emotion: its name here, and how many of each speaker's four clips are kept.
EMOTIONS = {
    "neutral": ("calme", 4),
    "sad": ("calme", 4),
    "angry": ("<b>$x$", 4),
    "happy": ("@très | gai", 3),
    "fear": ("None", 2),
}


def write_odd_corpus(folder):
    """Write the corpus into `folder`, and return its manifest's path."""
    demo = load_corpus("demo")
    names = dict(zip(demo["speaker"].unique()[::2], SPEAKERS, strict=True))
    (folder / "prises de son").mkdir(parents=True)
    rows = [("path", "speaker", "emotion")]
    for (voice, emotion), clips in demo.groupby(["speaker", "emotion"]):
        label, count = EMOTIONS.get(emotion, (None, 0))
        for source in clips["path"][: count if voice in names else 0]:
            path = f"prises de son/scène {len(rows)}.wav"
            soundfile.write(folder / path, soxr.resample(load_audio(source), 16_000, 48_000), 48_000)
            rows.append((path, names[voice], label))
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "manifest.csv"
