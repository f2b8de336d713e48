"""Scores as the tables and plots that several chapters share."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from fsvae_core.book.figures import chance_line, colour
from fsvae_core.evaluation.attacks import ALL
from fsvae_core.evaluation.comparison import p_text
from fsvae_core.evaluation.experiment import TASKS

# Networks for `quick` runs: enough to exercise every step, too small to mean much.
QUICK_NETWORKS: dict[str, Any] = {"epochs": 30, "hidden": 64, "learning_rate": 3e-3}
# The four cells of the paper's tables, and the sign that makes a higher number better in each.
CELLS = {
    ("PP-SER", "emotion"): 1,
    ("PP-SER", "speaker"): 1,
    ("PP-SV", "emotion"): -1,
    ("PP-SV", "speaker"): -1,
}
METRICS = {"emotion": "WFS", "speaker": "EER"}


def label(method: str) -> str:
    """A method's name wherever its results show."""
    return f"{method} (reconstruction)" if method == "LR-VAE" else method


def wide(
    rows: pd.DataFrame, index: str, columns: Sequence[str], intervals: bool = True, digits: int = 1
) -> pd.DataFrame:
    """Tidy scores as a table of `value [low, high]`, in the order of the rows, with chance beneath.

    A `mark` column, if there is one, is added to each cell.
    """
    text = rows["value"].map(f"{{:.{digits}f}}".format) + rows.get("mark", "")
    if intervals:
        text += rows["low"].map(" [{:.1f}, ".format) + rows["high"].map("{:.1f}]".format)
    cells = rows.assign(text=text, column=rows[list(columns)].astype(str).agg(" ".join, axis=1))
    table = cells.pivot(index=index, columns="column", values="text")
    table = table.loc[cells[index].unique(), cells["column"].unique()].rename(index=label)
    table.loc["Chance"] = cells.groupby("column")["chance"].mean().map("{:.1f}".format)
    return table.reset_index()


def test_table(tests: pd.DataFrame) -> pd.DataFrame:
    """The result of `paired_tests`, for reading."""
    keys = tests.loc[:, :"n"].rename(columns={"n": "speakers"}).map(lambda name: label(str(name)))
    difference = [f"{row.difference:+.1f} [{row.low:.1f}, {row.high:.1f}]" for row in tests.itertuples()]
    return keys.assign(difference=difference, effect=tests["effect"], Holm=tests["p_holm"].map(p_text))


def draw_plane(ax: Axes, rows: pd.DataFrame, task: str, along: str | None = None) -> None:
    """Utility against privacy for one task, better towards the upper right.

    Each method is a point with its intervals, or a curve along the column `along`.
    """
    keep, hide = TASKS[task]
    rows = rows[rows["task"] == task]
    for method, own in rows.sort_values(along or "task", kind="stable").groupby("method", sort=False):
        y, x = (own[own["attribute"] == attribute] for attribute in (keep, hide))
        style: dict[str, Any] = {"color": colour(str(method)), "label": label(str(method))}
        if along:
            ax.plot(x["value"], y["value"], marker=".", linewidth=1.3, **style)
        else:
            bars = [
                [(p["value"] - p["low"]).clip(lower=0), (p["high"] - p["value"]).clip(lower=0)]
                for p in (y, x)
            ]
            ax.errorbar(
                x["value"],
                y["value"],
                yerr=bars[0],
                xerr=bars[1],
                marker="o",
                linestyle="",
                elinewidth=0.8,
                **style,
            )
    chance_line(ax, rows.loc[rows["attribute"] == hide, "chance"].mean(), vertical=True)
    ax.xaxis.set_inverted(hide == "emotion")
    ax.yaxis.set_inverted(keep == "speaker")
    ax.set(
        title=f"{task}: keep the {keep}, hide the {hide}",
        xlabel=f"{hide} {METRICS[hide]} (%), more private →",
        ylabel=f"{keep} {METRICS[keep]} (%), more useful →",
    )


def draw_pooling(ax: Axes, rows: pd.DataFrame, **style: Any) -> None:
    """One line, with its interval, of an attacker's score against the number of clips pooled."""
    rows = rows.sort_values("clips")
    ax.plot(rows["clips"], rows["value"], marker=".", **style)
    ax.fill_between(rows["clips"], rows["low"], rows["high"], color=style["color"], alpha=0.1, linewidth=0)
    metric = rows["metric"].iloc[0]
    ax.set(
        xlabel="clips pooled",
        ylabel=f"{metric} (%), {'higher' if metric == 'EER' else 'lower'} is more private",
    )
    ax.set_xticks(sorted({*rows["clips"], *ax.get_xticks()} & set(ALL.pooling)))


def audited_labels(clips: pd.DataFrame) -> pd.DataFrame:
    """Emotion and speaker, then gender and age band if they vary among the clips."""
    labels = clips.filter(["emotion", "speaker", "gender", "age_band"])
    return labels.loc[:, labels.nunique() > 1]
