"""The one way in for audio: any file that libsndfile reads, as 16 kHz mono."""

import os
import re
from pathlib import Path

import numpy as np
import soundfile
import soxr

from fsvae_core.errors import InputError

SAMPLE_RATE = 16_000
MIN_SAMPLES = 400  # one window of wav2vec2 and of Whisper
MAX_HOURS = 3
SUFFIXES = (".wav", ".flac", ".aiff", ".aif", ".sph", ".opus", ".ogg", ".mp3")  # lossless first

_BLOCK = 2**20  # samples decoded at a time, over all channels
_STREAMED = 0x7FFF0000  # a writer that cannot seek leaves a size of 2 or 4 GB in the header


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        # soundfile seeks after each read of a seekable file, and a seek damages an MP3's next frames.
        return False


def load_audio(path: str | Path) -> np.ndarray:
    """Read a recording as float32, mono, 16 kHz.

    It is decoded in blocks, so memory is that of the result (230 MB an hour) whatever the file's
    rate and channels. A file that cannot be used raises `InputError`, as "path: cause and fix".
    """
    try:
        with _Stream(os.fsencode(path) if os.name == "posix" else path) as sound:
            return _decode(sound)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: {_why_unreadable(Path(path), error.error_string)}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _decode(sound: soundfile.SoundFile) -> np.ndarray:
    if sound.frames > MAX_HOURS * 3600 * sound.samplerate:
        raise InputError(f"longer than the limit of {MAX_HOURS} hours, or of no stated length. Split it.")
    resampler = soxr.ResampleStream(sound.samplerate, SAMPLE_RATE, 1)
    samples = np.empty(sound.frames * SAMPLE_RATE // sound.samplerate + 2, np.float32)
    read = written = 0
    last = False
    while not last:
        wanted = min(_BLOCK // sound.channels, sound.frames - read)
        block = sound.read(wanted, dtype="float32", always_2d=True)
        read += len(block)
        last = len(block) < wanted or read == sound.frames
        if not np.isfinite(block).all():
            raise InputError("holds NaN or infinite samples. Export it again from its source.")
        mono = sum(block.T[1:], block[:, 0]) / sound.channels
        if sound.samplerate != SAMPLE_RATE:
            mono = resampler.resample_chunk(mono, last=last)
        samples[written : written + len(mono)] = mono
        written += len(mono)
    if _is_truncated(sound, read):
        raise InputError("truncated: it ends before its header says. Copy or export it again.")
    if written < MIN_SAMPLES:
        raise InputError(
            f"too short: {1000 * written / SAMPLE_RATE:.1f} ms, where an encoder needs 25 ms. Leave it out."
        )
    return samples[:written]


def _is_truncated(sound: soundfile.SoundFile, read: int) -> bool:
    """libsndfile returns what there is of a cut file, and mentions the cut only in its log."""
    log = sound.extra_info
    sizes = re.findall(r"(?m)^\s*(?:data|SSND|Riff size) : (\d+) \(should be (\d+)\)", log)
    return (
        any(int(found) / 0.99 < int(stated) < _STREAMED for stated, found in sizes)
        or ("lacks an end-of-stream bit" in log and "Junk after the last page" in log)
        or read < 0.9 * sound.frames  # an MP3's stated length may be an estimate
    )


def _why_unreadable(path: Path, detail: str) -> str:
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        return f"cannot be opened ({error.strerror}). Check the path and its permissions."
    if not start:
        return "empty (0 bytes). Copy it again, or leave it out."
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not audio. Clone the corpus and run `git lfs pull`."
    return f"not audio, or damaged or truncated ({detail.rstrip('.')}). Convert it to WAV or FLAC."


def audio_files(folder: Path) -> list[Path]:
    """Every recording under a folder, in order of path, without hidden files and macOS's zip litter."""
    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and os.path.realpath(Path(parent, name)) not in visited
        )
        found += (Path(parent, n) for n in names if n.lower().endswith(SUFFIXES) and not n.startswith("."))
    return sorted(found)
