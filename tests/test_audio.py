import struct
import tracemalloc

import numpy as np
import pytest
import soundfile

from fsvae_core import InputError
from fsvae_core.data.audio import audio_files, load_audio


def chord(rate, seconds=1.0):
    """The same sound at any rate, so that the expected samples owe nothing to a resampler."""
    t = np.arange(round(rate * seconds)) / rate
    return 0.3 * np.sin(2 * np.pi * 220 * t) + 0.2 * np.sin(2 * np.pi * 1330 * t)


def error_against_chord(samples, seconds=1.0):
    assert samples.dtype == np.float32
    assert samples.shape == (round(16_000 * seconds),)
    return abs(samples - chord(16_000, seconds))[800:-800].max()


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "tolerance"),
    [
        ("a.wav", 8_000, "PCM_16", 1e-3),
        ("a.wav", 16_000, "PCM_U8", 1e-2),
        ("a.WAV", 22_050, "PCM_24", 1e-3),
        ("a.wav", 44_100, "PCM_32", 1e-3),
        ("scène 1.wav", 48_000, "FLOAT", 1e-3),
        ("a.flac", 44_100, "PCM_24", 1e-3),
        ("a.aiff", 44_100, "PCM_16", 1e-3),
        ("a.mp3", 44_100, "MPEG_LAYER_III", 0.05),
        ("a.ogg", 44_100, "VORBIS", 0.05),
        ("a.ogg", 48_000, "OPUS", 0.05),
    ],
)
def test_any_format_gives_the_same_sound_at_16_khz(tmp_path, name, rate, subtype, tolerance):
    soundfile.write(tmp_path / name, chord(rate), rate, subtype)
    assert error_against_chord(load_audio(tmp_path / name)) < tolerance


def test_channels_are_averaged(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.outer(chord(48_000), [1.5, 0.5]), 48_000)
    assert error_against_chord(load_audio(tmp_path / "a.wav")) < 1e-3


def test_an_mp3_has_no_glitch_between_blocks(tmp_path):
    soundfile.write(tmp_path / "a.mp3", np.outer(chord(48_000, 12), [1, 1]), 48_000)
    assert error_against_chord(load_audio(tmp_path / "a.mp3"), 12) < 0.05


def test_a_long_recording_is_heard_whole_in_the_memory_of_the_result(tmp_path):
    second = np.outer(chord(48_000), [1, 1])
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 48_000, 2) as file:
        for _ in range(300):
            file.write(second)
    tracemalloc.start()
    samples = load_audio(tmp_path / "a.wav")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < samples.nbytes + 20e6  # decoding it whole would take 115 MB more
    assert error_against_chord(samples, 300) < 1e-3


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.flac", "a.mp3", "a.ogg"])
def test_a_truncated_file_is_refused(tmp_path, name):
    path = tmp_path / name
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, 64_000), 16_000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"{name}: .*truncated"):
        load_audio(path)


@pytest.mark.parametrize("size", [0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_written_to_a_pipe_is_not_taken_for_truncated(tmp_path, size):
    path = tmp_path / "a.wav"
    soundfile.write(path, chord(16_000), 16_000)
    wav = path.read_bytes()
    path.write_bytes(wav[:40] + struct.pack("<I", size) + wav[44:])
    assert error_against_chord(load_audio(path)) < 1e-3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"<html>Not found</html>", "not audio"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 72862\n", "git lfs pull"),
        (np.zeros(0), "too short: 0.0 ms"),
        (np.full(399, 0.1), "too short: 24.9 ms"),
        (np.r_[np.zeros(900), np.nan], "NaN"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "clip.wav"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        soundfile.write(path, content, 16_000, "FLOAT")
    with pytest.raises(InputError, match=rf"clip\.wav: .*{cause}"):
        load_audio(path)


def test_the_limits_of_length(tmp_path):
    soundfile.write(tmp_path / "shortest.wav", np.full(400, 0.1), 16_000)
    soundfile.write(tmp_path / "long.wav", np.zeros(3 * 3600 + 1), 1)
    assert len(load_audio(tmp_path / "shortest.wav")) == 400
    with pytest.raises(InputError, match="limit of 3 hours"):
        load_audio(tmp_path / "long.wav")


def test_listing_ignores_macos_litter_and_survives_a_loop_of_links(tmp_path):
    for name in ["b/2.WAV", "a.flac", "._a.flac", "__MACOSX/b/2.WAV", ".git/3.wav", "notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "up").symlink_to(tmp_path)
    assert audio_files(tmp_path) == [tmp_path / "a.flac", tmp_path / "b/2.WAV"]
