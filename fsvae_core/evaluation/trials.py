"""Verification trials, and the pooling of several clips into one."""

import numpy as np

from fsvae_core.evaluation.verifiers import Verifier

_MOST_TRIALS = 8_000_000
_MOST_POOLS_PER_SPEAKER = 200


def rows_by_group(groups: np.ndarray) -> list[np.ndarray]:
    """The row numbers of each distinct value, in the order of the values."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def pools(groups: np.ndarray, clips: int, seed: int) -> list[np.ndarray]:
    """Several random ways to deal each group's rows into disjoint pools: arrays of shape (pools, clips)."""
    if clips == 1:
        return [np.arange(len(groups))[:, None]]
    random, members = np.random.default_rng(seed), rows_by_group(groups)
    return [
        np.concatenate([random.permutation(rows)[len(rows) % clips :].reshape(-1, clips) for rows in members])
        for _ in range(2 * clips)
    ]


def trial_scores(
    verifier: Verifier, projected: np.ndarray, speakers: np.ndarray, clips: int, seed: int
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For each speaker, the target and impostor scores of the trials that enrol that speaker.

    Trials are all pairs of pools, or a seeded sample where those would be too many. No clip is on both sides.
    """
    random, deals = np.random.default_rng(seed), pools(speakers, clips, seed)
    scores: dict[int, tuple[list[np.ndarray], list[np.ndarray]]] = {}
    for deal in deals:
        owners = speakers[deal[:, 0]]
        if len(np.unique(owners)) < 2:
            return {}
        # Scored in double precision and then rounded, so that equal vectors tie exactly.
        left, right = verifier.sides(projected[deal].mean(axis=1, dtype=np.float64), clips)
        others = random.permutation(len(deal))[: max(_MOST_TRIALS // len(deals) // len(deal), 50)]
        candidates = right[others].T
        for rows in rows_by_group(owners):
            strangers = owners[others] != owners[rows[0]]
            if len(rows) < 2 or not strangers.any():
                continue
            if len(rows) > _MOST_POOLS_PER_SPEAKER:
                rows = random.choice(rows, _MOST_POOLS_PER_SPEAKER, replace=False)
            targets, impostors = scores.setdefault(int(owners[rows[0]]), ([], []))
            targets.append((left[rows] @ right[rows].T)[~np.eye(len(rows), dtype=bool)].astype(np.float32))
            impostors.append((left[rows] @ candidates)[:, strangers].ravel().astype(np.float32))
    return {speaker: (np.concatenate(t), np.concatenate(i)) for speaker, (t, i) in scores.items()}
