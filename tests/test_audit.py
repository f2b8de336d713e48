import numpy as np
import pandas as pd
import pytest
from planted import planted
from scipy.stats import norm

from fsvae_core import InputError, audit, equal_error_rate
from fsvae_core.evaluation.attacks import LINEAR, Attackers
from fsvae_core.evaluation.report import averages, with_speaker_sizes
from fsvae_core.evaluation.sequences import frame_network, frame_statistics
from fsvae_core.evaluation.trials import trial_scores
from fsvae_core.evaluation.verifiers import cosine

X, LABELS = planted(speakers=40, clips=60)
TEST = np.arange(len(X)) >= 1200
SPEAKERS, ANGRY = pd.factorize(LABELS["speaker"])[0], (LABELS["emotion"] == "angry").to_numpy()


def noise(width=6, seed=0):
    return np.random.default_rng(seed).normal(size=(len(X), width))


def values(report, attribute, metric, clips=1):
    rows = report.query("attribute == @attribute and metric == @metric and clips == @clips")
    return rows.set_index("attacker")["value"]


def test_pure_noise_shows_no_leak():
    report = audit(noise(), LABELS, test=TEST)
    assert report.attrs["summary"].count("shows no clear leak") == 3
    assert values(report, "speaker", "EER").between(48, 52).all()
    assert values(report, "emotion", "UAR").between(20, 30).all()
    assert values(report, "speaker", "TAR at 1% FAR").max() < 2


def test_every_column_is_covered_and_the_strongest_attackers_lead():
    report = audit(X, LABELS.assign(age=20 + SPEAKERS % 20, path="clip.wav"), test=TEST)
    assert set(report["attribute"]) == {"emotion", "speaker", "gender", "age"}
    assert report["strongest"].is_monotonic_decreasing
    assert report.iloc[0]["value"] == values(report, "speaker", "EER").min()
    assert "gender is exposed" in report.attrs["summary"]
    assert report.query("attribute == 'age' and metric == 'UAR'")["chance"].iloc[0] == pytest.approx(100 / 3)
    ranged = report.dropna(subset="low")
    assert ((ranged["low"] <= ranged["value"] + 1e-9) & (ranged["value"] <= ranged["high"] + 1e-9)).all()


def test_a_leak_that_only_a_nonlinear_attacker_finds():
    Z = noise()
    Z[:, 1] = np.abs(Z[:, 1]) * np.sign(Z[:, 0]) * np.where(SPEAKERS % 2, 1, -1)
    found = values(audit(Z, LABELS[["speaker", "gender"]], test=TEST), "gender", "UAR")
    assert found["linear"] < 58
    assert found["MLP"] > 90 and found["boosted trees"] > 90 and found["nearest neighbours"] > 75


def test_a_leak_that_only_pooling_finds_has_the_size_that_theory_gives():
    Z = noise(1) + 0.4 * (SPEAKERS % 2)[:, None]
    report = audit(Z, LABELS[["speaker", "gender"]], test=TEST, attackers=Attackers(("linear",), ("PLDA",)))
    for clips in (1, 3, 10):
        expected = 100 * norm.cdf(0.2 * np.sqrt(clips))
        assert values(report, "gender", "UAR", clips)["linear"] == pytest.approx(expected, abs=5)


def test_a_speaker_leak_that_only_pooling_finds():
    Z = noise(20) + 0.2 * np.random.default_rng(1).normal(size=(40, 20))[SPEAKERS]
    report = audit(Z, LABELS[["speaker"]], test=TEST)
    assert values(report, "speaker", "EER")["cosine"] > 45
    assert values(report, "speaker", "EER", 10)["cosine"] < 30
    assert "with 10 clips" in report.attrs["summary"]


def test_leaks_that_only_informed_attackers_find():
    random, labels = np.random.default_rng(1), LABELS[["speaker"]].assign(angry=ANGRY)
    drowned = noise(1) + 4 * ANGRY[:, None] + 60 * random.normal(size=(40, 1))[SPEAKERS]
    found = values(audit(drowned, labels, test=TEST), "angry", "UAR")
    assert found["linear"] < 60 and found["linear, speaker mean removed"] > 90
    personal = noise() + 3 * (ANGRY[:, None] - 0.25) * random.normal(size=(40, 6))[SPEAKERS]
    found = values(audit(personal, labels, test=TEST), "angry", "UAR")
    assert found["linear"] < 68 and found["own clips"] > 90


def test_an_erasure_that_holds_only_for_the_protectors_own_speakers_is_found():
    unseen = np.arange(len(X)) >= 960
    Z = noise() + 3 * (ANGRY * np.where(unseen, 1, -0.25))[:, None]
    found = values(
        audit(Z, LABELS[["speaker"]].assign(angry=ANGRY), test=TEST, unseen=unseen), "angry", "UAR"
    )
    assert found["linear, unseen speakers"] > 95


def test_the_most_exposed_speaker_is_named():
    Z = noise() + 6 * (SPEAKERS == 33)[:, None]
    exposed = (
        audit(Z, LABELS[["speaker"]], test=TEST).query("metric == 'most exposed EER' and clips == 1").iloc[0]
    )
    assert exposed["speaker"] == "person-33" and exposed["value"] < 2 and 38 < exposed["chance"] < 50


def test_constant_vectors_are_at_chance_exactly():
    report = audit(np.full((len(X), 3), 0.1), LABELS[["speaker"]], test=TEST)
    assert (values(report, "speaker", "EER") == 50).all()


def test_trials_are_all_pairs_of_different_clips():
    Z, who = X[::10].astype(float), SPEAKERS[::10]
    scores = trial_scores(cosine(Z, who, 0), Z, who, 1, 0)
    unit, others = Z / np.linalg.norm(Z, axis=1, keepdims=True), ~np.eye(len(Z), dtype=bool)
    targets, impostors = (np.concatenate(side) for side in zip(*scores.values(), strict=True))
    same = (who[:, None] == who)[others]
    np.testing.assert_allclose(np.sort(targets), np.sort((unit @ unit.T)[others][same]), atol=1e-6)
    found = equal_error_rate(np.r_[targets, impostors], np.arange(len(same)) < len(targets))
    assert found == pytest.approx(equal_error_rate((unit @ unit.T)[others], same), abs=1e-4)


def test_folds_by_default_missing_labels_and_a_column_that_cannot_be_audited():
    labels = LABELS.assign(
        room="studio",
        name=SPEAKERS.astype(str).astype(object) + "x",
        emotion=LABELS["emotion"].mask(np.arange(len(X)) % 7 == 0),
    )
    report = audit(X, labels, attackers=LINEAR)
    assert values(report, "emotion", "WFS")["linear"] > 95
    assert "name could not be audited" in report.attrs["summary"]
    assert "room could not be audited" in report.attrs["summary"]


def test_sequence_attackers_see_what_the_mean_hides():
    random, codes = np.random.default_rng(0), np.arange(600) % 2
    signs = np.where(codes[:, None], [1, -1] * 6, [1] * 3 + [-1] * 6 + [1] * 3)
    sequences = list((signs[:, :, None] + 0.3 * random.normal(size=(600, 12, 2))).astype(np.float32))
    labels = pd.DataFrame({"speaker": np.arange(600) // 30, "kind": codes})
    mean, statistics, network = (
        values(audit(Z, labels, train=np.arange(300), attackers=LINEAR), "kind", "UAR")["linear"]
        for Z in (
            np.mean(sequences, axis=1),
            frame_statistics(sequences),
            frame_network(sequences, codes, np.arange(300), 0),
        )
    )
    assert mean < 60 and statistics > 95 and network > 95


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"labels": LABELS[["emotion"]]}, "`speaker` column"),
        ({"labels": LABELS[:9]}, "9 rows"),
        ({"labels": LABELS, "train": np.arange(100)}, "person-01 is in both"),
        ({"labels": LABELS, "test": np.arange(60)}, "Too few speakers"),
        ({"labels": LABELS, "test": [10**6]}, "row numbers"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        audit(X, **arguments)


def test_the_summary_does_not_average_away_one_exposed_speaker():
    Z = noise() + 6 * (SPEAKERS == 33)[:, None]
    text = audit(Z, LABELS[["speaker"]], test=TEST).attrs["summary"]
    assert "no clear leak" not in text and "most exposed speaker" in text


def test_a_rare_class_does_not_switch_pooling_off():
    labels = LABELS[["speaker"]].assign(emotion=LABELS["emotion"].mask(np.arange(len(X)) % 60 < 2, "rare"))
    report = audit(X, labels, test=TEST, attackers=Attackers(("linear",), ("cosine",), informed=False))
    assert values(report, "emotion", "UAR", 10)["linear"] > 95


def test_numbered_classes_stay_classes_and_measurements_are_cut():
    labels = LABELS[["speaker"]].assign(word=np.arange(len(X)) % 20, pitch=X[:, 0].round(2))
    report = audit(X, labels, test=TEST, attackers=LINEAR)
    chance = report.query("metric == 'UAR'").set_index("attribute")["chance"]
    assert chance.round(1).to_dict() == {"word": 5, "pitch": 33.3}
    assert "pitch holds measurements" in report.attrs["summary"]


def test_intervals_cover_the_truth_when_a_few_speakers_hold_most_clips():
    sizes, random, covered = np.r_[[300] * 5, [10] * 45], np.random.default_rng(0), []
    names = [f"s{number}" for number in range(50)]
    labels = pd.DataFrame({"speaker": np.repeat(names, sizes)})
    for _ in range(100):
        own = random.normal(50, 10, 50)
        scores = pd.DataFrame({"speaker": [*names, None], "value": [*own, np.average(own, weights=sizes)]})
        scores = scores.assign(attribute="a", attacker="b", informed=False, clips=1, metric="WFS", chance=20)
        covered.append(averages(with_speaker_sizes(scores, labels)).eval("low < 50 < high").item())
    assert np.mean(covered) > 0.8  # unweighted resampling covers about half
