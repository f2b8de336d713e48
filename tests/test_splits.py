import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsvae_core import InputError
from fsvae_core.data.splits import speaker_folds


def speakers(corpus, folds):
    return [[set(corpus["speaker"].iloc[rows]) for rows in fold] for fold in folds]


@given(counts=st.lists(st.integers(1, 4), min_size=6, max_size=40), seed=st.integers(0, 99))
def test_parts_share_no_speaker_and_each_is_tested_once_whatever_the_row_order(counts, seed):
    corpus = pd.DataFrame({"speaker": [f"s{k}" for k, n in enumerate(counts) for _ in range(n)] + [None]})
    folds = speaker_folds(corpus, seed=seed)
    known = list(range(sum(counts)))
    assert sorted(np.concatenate([fold.test for fold in folds])) == known
    for fold, parts in zip(folds, speakers(corpus, folds), strict=True):
        assert sorted(np.concatenate(fold)) == known
        assert sum(map(len, parts)) == len(counts)
        assert min(map(len, parts)) >= 2
    shuffled = corpus.sample(frac=1, random_state=0)
    assert speakers(shuffled, speaker_folds(shuffled, seed=seed)) == speakers(corpus, folds)


def test_folds_are_three_one_one_and_balanced_by_gender():
    corpus = pd.DataFrame({"speaker": map(str, range(30)), "gender": ["female"] * 10 + ["male"] * 20})
    folds = speaker_folds(corpus)
    shares = [[corpus["gender"][rows].value_counts().tolist() for rows in fold] for fold in folds]
    assert shares == [[[12, 6], [4, 2], [4, 2]]] * 5
    assert speakers(corpus, speaker_folds(corpus, seed=1)) != speakers(corpus, folds)


def test_an_official_split_is_the_one_fold():
    split = ["test", "train", "development"] * 2 + ["train"]
    (fold,) = speaker_folds(pd.DataFrame({"speaker": [*"abcdef", None], "split": split}))
    assert [rows.tolist() for rows in fold] == [[1, 4], [2, 5], [0, 3]]


def test_development_speakers_come_from_training_when_the_split_names_none():
    (fold,) = speaker_folds(pd.DataFrame({"speaker": [*"abcdefghij"], "split": ["train"] * 8 + ["test"] * 2}))
    assert fold.test.tolist() == [8, 9]
    assert len(fold.development) == 2
    assert sorted([*fold.train, *fold.development]) == list(range(8))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"emotion": ["sad"]}, "need a `speaker` column"),
        ({"speaker": [*"abcde"]}, "Too few speakers: 5"),
        ({"speaker": [*"abcdef"], "split": ["train"] * 6}, "'test': 0"),
        ({"speaker": [*"abca"], "split": ["train"] * 3 + ["test"]}, r"a \(test and train\)"),
    ],
)
def test_a_corpus_that_cannot_be_split_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        speaker_folds(pd.DataFrame(columns))
