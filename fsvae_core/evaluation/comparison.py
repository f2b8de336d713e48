"""Comparing releases: the strongest attacker's scores, paired tests, and verdicts on claims."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from fsvae_core.data.labels import SPEAKER
from fsvae_core.evaluation.attacks import SHUFFLED
from fsvae_core.evaluation.report import advantage, averages
from fsvae_core.evaluation.statistics import ALPHA, FEWEST_PAIRS, holm, paired_test

# Points of WFS or EER within which two results count as comparable. The paper calls 2.92 "a little worse".
MARGIN = 3.0


def strongest(scores: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The rows of the attacker who does best on average over the folds, in each attribute's main metric.

    That metric is the EER for the speaker, WFS for the emotion and UAR for anything else.
    """
    main = scores["attribute"].map({SPEAKER: "EER", "emotion": "WFS"}).fillna("UAR")
    scores = scores[(scores["metric"] == main) & (scores["attacker"] != SHUFFLED)]
    key, pooled = [*by, "attribute", "clips"], scores[scores["speaker"].isna()]
    means = pooled.assign(gain=advantage(pooled)).groupby([*key, "attacker"], sort=False)["gain"].mean()
    winners = means.groupby(key, sort=False).idxmax()
    return scores.merge(pd.DataFrame(list(winners), columns=[*key, "attacker"]))


def headline(scores: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """A row for each release, attribute and pool size: the strongest attacker's score, with its interval."""
    return averages(strongest(scores, by), by)


def by_speaker(scores: pd.DataFrame, by: Sequence[str], clips: int = 1) -> pd.DataFrame:
    """The strongest attacker's score for each test speaker (rows); columns are `by`, then the attribute."""
    own = strongest(scores[scores["clips"] == clips], by).dropna(subset="speaker")
    return own.pivot(index="speaker", columns=[*by, "attribute"], values="value").sort_index(axis=1)


def paired_tests(pairs: Mapping[Any, tuple[pd.Series, pd.Series]], names: Sequence[str]) -> pd.DataFrame:
    """Wilcoxon tests of one family, with Holm's correction. `names` are the columns for the keys' parts."""
    table = pd.DataFrame(
        [dict(zip(names, key, strict=True)) | paired_test(*pair) for key, pair in pairs.items()]
    )
    return table.assign(p_holm=holm(table["p"]))


def p_text(p: float) -> str:
    return "too few pairs" if pd.isna(p) else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def untested(tests: pd.DataFrame) -> str:
    """To follow a count of significant results, so that too few pairs never read as no difference."""
    count = tests["p"].isna().sum()
    return f" {count} of the {len(tests)} comparisons had too few pairs to be tested." if count else ""


class Check(NamedTuple):
    """One part of a claim. `gain` has a value for each speaker, above zero where it favours the claim.

    `kind` is "above" (zero), "comparable" (within the margin) or "no worse" (than the margin allows).
    """

    what: str
    gain: pd.Series
    kind: str = "above"


_RULES = {
    "above": f"above zero (Wilcoxon, Holm, p < {ALPHA})",
    "comparable": f"95% interval within ±{MARGIN:g} points",
    "no worse": f"95% interval above −{MARGIN:g} points",
}


def _outcome(kind: str, test: Any) -> bool | None:
    """Whether a check is confirmed or contradicted; None when the data say neither."""
    if test.n < FEWEST_PAIRS:
        return None
    if kind == "above":
        return bool(test.effect > 0) if test.p_holm < ALPHA and test.effect * test.difference > 0 else None
    ceiling = MARGIN if kind == "comparable" else float("inf")
    if test.low > -MARGIN and test.high < ceiling:
        return True
    return False if test.high < -MARGIN or test.low > ceiling else None


def judge(source: str, claims: Mapping[str, Sequence[Check]]) -> list[dict[str, str]]:
    """Ledger rows. A claim holds if all its checks are confirmed, and does not if any is contradicted."""
    checks = [(claim, check) for claim, parts in claims.items() for check in parts]
    tests = pd.DataFrame([paired_test(check.gain, check.gain * 0) for _, check in checks])
    tests["p_holm"] = holm(tests["p"].where([check.kind == "above" for _, check in checks]))
    rows = []
    for claim in claims:
        parts = [
            (check, test)
            for (owner, check), test in zip(checks, tests.itertuples(), strict=True)
            if owner == claim
        ]
        outcomes = [_outcome(check.kind, test) for check, test in parts]
        evidence = [
            f"{check.what}: {test.difference:+.1f} [{test.low:.1f}, {test.high:.1f}]"
            + (f", {p_text(test.p_holm)}" if check.kind == "above" else "")
            for check, test in parts
        ]
        rows.append(
            {
                "source": source,
                "claim": claim,
                "verdict": "does not hold"
                if False in outcomes
                else "holds"
                if all(outcomes)
                else "inconclusive",
                "test": "; ".join(f"{check.what}: {_RULES[check.kind]}" for check, _ in parts),
                "evidence": "; ".join(evidence) + f" ({parts[0][1].n} speakers)",
            }
        )
    return rows
