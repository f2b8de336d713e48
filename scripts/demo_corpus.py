"""Make the embedded demo corpus: espeak-ng voices as speakers, prosody as emotions.

Run `python scripts/demo_corpus.py` with espeak-ng installed (the committed clips are from 1.51).
Nothing here is a person or a feeling: the corpus exists to run every chapter without outside data.
"""

import io
import itertools
import subprocess

import numpy as np
import pandas as pd
import soundfile
import soxr
from scipy.signal import lfilter

from fsvae_core.data.audio import SAMPLE_RATE
from fsvae_core.data.corpus import DEMO
from fsvae_core.data.layouts import AGE_BANDS
from fsvae_core.files import write_csv

VOICES = {
    "female": ["f1", "f2", "f3", "f4", "f5", "Annie", "Andrea", "belinda", "linda", "steph"],
    "male": ["m1", "m2", "m3", "m4", "m5", "m6", "m7", "m8", "Denis", "Michael"],
}
SENTENCES = {
    "bus": "The bus is late again.",
    "key": "You left the key inside.",
    "rain": "It may rain at noon.",
    "shop": "We found a fish shop.",
}
# Pitch (0 to 99), pitch range (50 is usual), words a minute, and brightness (a first-difference weight).
PROSODY = {
    "neutral": (48, 40, 180, 0.0),
    "angry": (56, 70, 205, 0.7),
    "sad": (36, 15, 150, -0.6),
    "happy": (68, 90, 190, 0.3),
    "disgust": (38, 65, 160, 0.2),
    "fear": (74, 25, 210, -0.2),
}
JITTER = (5, 10, 10, 0.15)  # so that the classes overlap, as real ones do
AGE_SCALES = (1.06, 1.0, 0.94)  # an older band plays slower and lower


def speak(voice: str, text: str, emotion: str, scale: float, rng: np.random.Generator) -> np.ndarray:
    pitch, spread, speed, brightness = rng.normal(PROSODY[emotion], JITTER)
    markup = f'<prosody range="{2 * max(spread, 1):.0f}%">{text}</prosody>'
    command = ["espeak-ng", "-v", f"en-us+{voice}", "-p", f"{pitch:.0f}", "-s", f"{speed:.0f}", "-a", "60"]
    wav = subprocess.run([*command, "-m", "-z", "--stdout", markup], capture_output=True, check=True).stdout
    samples, rate = soundfile.read(io.BytesIO(wav))
    samples = samples[: np.flatnonzero(abs(samples) > 0.02 * abs(samples).max())[-1]]
    samples = soxr.resample(samples, rate * scale, SAMPLE_RATE)
    samples = lfilter([1, -np.clip(brightness, -0.95, 0.95)], 1, samples)
    samples *= rng.uniform(0.4, 0.8) / abs(samples).max()
    return samples + rng.normal(0, rng.uniform(0.0005, 0.003), len(samples))


def main() -> None:
    rng = np.random.default_rng(0)
    voices = [(gender, voice) for gender, names in VOICES.items() for voice in names]
    (DEMO / "audio").mkdir(parents=True, exist_ok=True)
    rows = []
    for number, (gender, voice) in enumerate(voices):
        speaker, band = f"voice{number + 1:02}", number % len(AGE_BANDS)
        for sentence, emotion in itertools.product(SENTENCES, PROSODY):
            path = f"audio/{speaker}_{sentence}_{emotion}.opus"
            samples = speak(voice, SENTENCES[sentence], emotion, AGE_SCALES[band], rng)
            soundfile.write(DEMO / path, samples, SAMPLE_RATE, "OPUS", format="OGG", compression_level=0.94)
            rows.append((path, speaker, emotion, gender, list(AGE_BANDS)[band], sentence))
    columns = ["path", "speaker", "emotion", "gender", "age_band", "sentence"]
    write_csv(pd.DataFrame(rows, columns=columns), DEMO / "manifest.csv")


if __name__ == "__main__":
    main()
