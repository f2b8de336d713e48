"""From attackers' raw scores to a tidy report that leads with the strongest, and a plain sentence."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from fsvae_core.data.labels import SPEAKER
from fsvae_core.evaluation.attacks import MOST_EXPOSED, SHUFFLED, TRUE_ACCEPTS
from fsvae_core.evaluation.statistics import resampled_interval

_KEY = ["attribute", "attacker", "informed", "clips", "metric"]
_METRICS = ["EER", "WFS", "UAR", TRUE_ACCEPTS, MOST_EXPOSED]


def advantage(rows: pd.DataFrame, column: str = "value") -> pd.Series:
    """Points by which the attacker beats chance. An EER is better for the attacker when it is lower."""
    return (rows[column] - rows["chance"]) * np.where(rows["metric"].str.endswith("EER"), -1, 1)


def with_speaker_sizes(scores: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Add each speaker's number of clips: a prolific speaker counts for more in a pooled score."""
    return scores.assign(
        size=scores["speaker"].map(labels[SPEAKER].astype("string").value_counts()).astype(float)
    )


def averages(scores: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """The scores of `attack`, averaged over folds, with intervals.

    An interval is that of the speakers' own scores, resampled and weighted by size, centred on the value.
    """
    rows, key = [], [*by, *_KEY]
    for names, group in scores.groupby(key, sort=False):
        pooled, own = group[group["speaker"].isna()], group.dropna(subset="speaker")
        value, centre = pooled["value"].mean(), np.average(own["value"], weights=own["size"])
        low, high = np.clip(resampled_interval(own["value"] - centre + value, own["size"]), 0, 100)
        rows.append((*names, value, pooled["chance"].mean(), low, high))
    return pd.DataFrame(rows, columns=[*key, "value", "chance", "low", "high"])


def report(scores: pd.DataFrame, attributes: Iterable[str]) -> pd.DataFrame:
    """Every attacker's averages, and the speaker whom each exposes most, for the `attributes` attacked."""
    own = scores[scores["metric"] == "EER"].dropna(subset="speaker").sort_values("value", kind="stable")
    exposed = own.drop_duplicates(_KEY).assign(metric=MOST_EXPOSED)
    table = _strongest_first(_with_exposure_chance(pd.concat([averages(scores), exposed], ignore_index=True)))
    table.attrs["skipped"] = [name for name in attributes if name not in set(table["attribute"])]
    return table


def _with_exposure_chance(table: pd.DataFrame) -> pd.DataFrame:
    """The lowest of many EERs is below 50 by luck alone: its chance is what shuffled speakers give."""
    shuffled, exposed = table["attacker"] == SHUFFLED, table["metric"] == MOST_EXPOSED
    luck = table[shuffled & exposed].set_index("clips")["value"]
    table = table.assign(chance=table["chance"].mask(exposed, table["clips"].map(luck)))
    return table[~shuffled & table["chance"].notna()]


def _strongest_first(table: pd.DataFrame) -> pd.DataFrame:
    ranked = table.assign(advantage=advantage(table), order=table["metric"].map(_METRICS.index))
    ranked = ranked.sort_values("advantage", ascending=False, kind="stable")
    ranked["strongest"] = ~ranked.duplicated(["attribute", "clips", "metric"])
    ranked = ranked.sort_values(["strongest", "order", "clips"], ascending=[False, True, True], kind="stable")
    first = ["attribute", "attacker", "metric", "value", "chance", "low", "high", "clips", "informed"]
    return ranked[[*first, "strongest", "speaker"]].reset_index(drop=True)


def _sentence(attribute: str, rows: pd.DataFrame) -> str:
    exposed = rows[(rows["metric"] == MOST_EXPOSED) & (rows["clips"] == 1)].nsmallest(1, "value")
    exposed = exposed[exposed["value"] < exposed["chance"] / 2]
    rows = rows[rows["metric"] == ("EER" if attribute == SPEAKER else "UAR")]
    rows = rows.assign(gain=advantage(rows), sure=np.minimum(advantage(rows, "low"), advantage(rows, "high")))
    # The best of many attackers is a little lucky, so a leak has to clear chance by half its interval again.
    leaking = rows[rows["sure"] > 0.5 * (rows["gain"] - rows["sure"])]
    worst = max((leaking if len(leaking) else rows).itertuples(), key=lambda row: row.gain)
    share = worst.gain / (worst.chance if attribute == SPEAKER else 100 - worst.chance)
    if len(leaking):
        verdict = "is exposed" if share >= 0.5 else "leaks in part"
    elif len(exposed):
        verdict = "leaks for some speakers"
    else:
        verdict = (
            "may leak, but the speakers are too few to be sure" if share >= 0.25 else "shows no clear leak"
        )
    clips = "one clip" if worst.clips == 1 else f"{worst.clips} clips"
    text = (
        f"{attribute} {verdict}: with {clips}, the strongest attacker ({worst.attacker}) reaches "
        f"{worst.metric} {worst.value:.1f}, where chance is {worst.chance:.1f}."
    )
    if worst.clips > 1:
        text += f" With one clip it is {rows[rows['clips'] == 1].nlargest(1, 'gain')['value'].iloc[0]:.1f}."
    for row in exposed.itertuples():
        text += f" The most exposed speaker's own EER on one clip is {row.value:.1f}."
    if rows["clips"].max() == 1:
        text += " Pooled attacks were not run."
    return text


def summary(table: pd.DataFrame) -> str:
    """One plain sentence for each attribute of an audit, on its strongest attacker."""
    lines = [_sentence(str(attribute), rows) for attribute, rows in table.groupby("attribute", sort=False)]
    for attribute in table.attrs.get("skipped", []):
        cause = (
            "no test speaker has two clips to compare"
            if attribute == SPEAKER
            else "training and test speakers do not share two of its classes"
        )
        lines.append(f"{attribute} could not be audited: {cause}.")
    lines += [
        f"{name} holds measurements, and was cut into thirds." for name in table.attrs.get("banded", [])
    ]
    return "\n".join(lines)
