"""Pictures that stand in for photographs: one arrangement of coloured shapes for each sentence."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from fsvae_core.cache import cache_folder, digest
from fsvae_core.files import atomic_write

_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#222222"]


def draw_picture(number: int) -> Image.Image:
    """The same picture for the same number. It has nothing to do with what the sentence means."""
    rng = np.random.default_rng(number)
    background, *colours = rng.permutation(_COLOURS)
    picture = Image.new("RGB", (224, 224), background)
    pen = ImageDraw.Draw(picture)
    for colour, radius in zip(colours, (70, 50, 35, 25), strict=False):
        x, y, sides, turn = rng.integers(
            [radius, radius, 3, 0], [224 - radius, 224 - radius, 8, 360]
        ).tolist()
        pen.regular_polygon((x, y, radius), sides if sides < 7 else 60, turn, fill=colour)
    return picture


def picture_file(number: int) -> Path:
    """That picture as a file in the cache."""
    path = cache_folder() / "pictures" / f"{digest(draw_picture, number)}.png"
    if not path.exists():
        with atomic_write(path) as temporary:
            draw_picture(number).save(temporary)
    return path
