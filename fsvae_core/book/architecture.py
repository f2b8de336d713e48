"""A diagram of FS-VAE, the counterpart of the paper's Figure 1."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

_GREY, _EMOTION, _SPEAKER = "#EEEEEE", "#FBE3B5", "#CFE6F5"
_WIDTH, _HEIGHT = 1.7, 0.62


def draw_architecture() -> Figure:
    figure, ax = plt.subplots(figsize=(8.5, 4.6))

    def box(x: float, y: float, text: str, fill: str = _GREY) -> None:
        corner = (x - _WIDTH / 2, y - _HEIGHT / 2)
        ax.add_patch(
            FancyBboxPatch(corner, _WIDTH, _HEIGHT, boxstyle="round,pad=0.03", fc=fill, ec="#555555")
        )
        ax.text(x, y, text, ha="center", va="center", fontsize=8.5)

    def arrow(start: tuple[float, float], end: tuple[float, float], text: str = "") -> None:
        ax.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": "#555555"})
        ax.text((start[0] + end[0]) / 2, (start[1] + end[1]) / 2 + 0.14, text, ha="center", fontsize=8)

    for column, text in enumerate(
        ["clip's vector x", "encoder", "code z\n128 dimensions", "decoder", "x again\n(equation 1)"]
    ):
        box(2.2 * column, 0, text)
        if column:
            arrow((2.2 * column - 1.32, 0), (2.2 * column - 0.88, 0))
    for side, own, other, fill in [(1, "emotion", "speaker", _EMOTION), (-1, "speaker", "emotion", _SPEAKER)]:
        box(4.4, 1.5 * side, f"{own}\nscoring machine", fill)
        arrow((4.4, 0.34 * side), (4.4, 1.16 * side))
        for y, view, head in [
            (1.95, "weighted code\ns * z", f"{own}\nclassifier"),
            (1.05, "important part\nm * z (equation 2)", f"{other} adversary\ngradient reversed"),
        ]:
            box(6.6, y * side, view, fill)
            box(8.8, y * side, head, fill)
            arrow((5.28, 1.5 * side), (5.72, y * side))
            arrow((7.48, y * side), (7.92, y * side))
        box(1.1, 1.5 * side, f"z without its\n{own} dimensions", "white")
        arrow((3.52, 1.5 * side), (1.98, 1.5 * side), "mask, after training")
    note = "Equation 3 pushes the two score vectors s apart, and equation 4 the two weighted codes."
    ax.text(4.4, -2.7, note, ha="center", fontsize=9)
    ax.set(xlim=(-1, 9.8), ylim=(-2.9, 2.4))
    ax.axis("off")
    return figure
