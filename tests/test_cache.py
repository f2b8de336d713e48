import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fsvae_core
from fsvae_core.cache import cache_folder, cached, digest
from fsvae_core.files import atomic_write, read_result, write_csv

calls = []


@cached
def doubled(values, offset=0):
    calls.append(offset)
    return 2 * values + offset


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FSVAE_CACHE", str(tmp_path / "cache"))
    calls.clear()


def test_a_result_is_computed_once_for_each_input_even_by_two_callers():
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(doubled, [np.arange(3)] * 4))
    assert [result.tolist() for result in results] == [[0, 2, 4]] * 4
    assert doubled(np.arange(3), offset=0).tolist() == [0, 2, 4]
    assert doubled(np.arange(3), 1).tolist() == [1, 3, 5]
    assert calls == [0, 1]


def test_only_the_owner_can_read_the_cache():
    doubled(np.arange(3))
    (entry,) = cache_folder().glob("doubled/*.npz")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache_folder(), entry)] == [0o700, 0o600]


def test_damage_anywhere_in_an_entry_never_gives_a_wrong_result():
    doubled(np.arange(9))
    (entry,) = cache_folder().glob("doubled/*.npz")
    whole = entry.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in [b"", whole[:100], *flipped]:
        entry.write_bytes(damaged)
        assert doubled(np.arange(9)).tolist() == list(range(0, 18, 2))


def test_a_frame_comes_back_whole():
    frame = pd.DataFrame(
        {"speaker": ["007", None], "value": [0.1 + 0.2, np.nan], "n": [1, 2], "ok": [True, False]}
    )
    pd.testing.assert_frame_equal(cached(lambda: frame)(), frame)


def test_different_values_have_different_keys():
    values = [
        1,
        1.0,
        "1",
        True,
        None,
        [1],
        [[1]],
        np.ones(4),
        np.ones((2, 2)),
        np.ones(4, "float32"),
        {"a": 1},
    ]
    values += [pd.DataFrame({name: ["x", "y"][::step]}) for name in "ab" for step in (1, -1)]
    assert len(set(map(digest, values))) == len(values)


def test_a_key_follows_the_code_that_is_reached_and_not_its_prose(tmp_path):
    shutil.copytree(
        Path(fsvae_core.__file__).parent, tmp_path / "fsvae_core", ignore=shutil.ignore_patterns("*.opus")
    )
    code = "from fsvae_core.fingerprint import _reachable_code as c\n"
    code += "print(c('fsvae_core.models.fsvae', 'FSVAE')[0])"

    def key_after(file, old, new):
        path = tmp_path / "fsvae_core" / "models" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
        ).stdout

    before = key_after("losses.py", "", "")
    assert key_after("losses.py", "Equation 3", "The third equation") == before
    assert key_after("protector.py", "1000.0", "999.0") == before
    assert key_after("losses.py", "0.5 * (mean", "0.6 * (mean") != before


def test_an_edit_under_a_running_program_leaves_no_stale_result(tmp_path):
    shutil.copytree(
        Path(fsvae_core.__file__).parent, tmp_path / "fsvae_core", ignore=shutil.ignore_patterns("*.opus")
    )
    step = "import numpy\nfrom fsvae_core.cache import cached\n@cached\ndef step(): return numpy.array({})"
    (tmp_path / "fsvae_core" / "mine.py").write_text(step.format(1))
    edit = f"import pathlib; pathlib.Path('fsvae_core/mine.py').write_text({step.format(22)!r})"
    printed = [
        subprocess.check_output(
            [sys.executable, "-c", f"from fsvae_core.mine import step\n{between}\nprint(step())"],
            cwd=tmp_path,
        )
        for between in (edit, "")
    ]
    assert printed == [b"1\n", b"22\n"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "table.csv").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_write(tmp_path / "table.csv") as temporary:
        temporary.write_text("ne")
        raise OSError("disk full")
    assert [(path.name, path.read_text()) for path in tmp_path.glob("*.csv")] == [("table.csv", "old")]


@given(
    st.lists(st.text("=+-@' ,\"aN7é", min_size=1) | st.sampled_from(["NA", "007"]), min_size=1, max_size=4)
)
def test_text_stays_text_in_a_table(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    write_csv(pd.DataFrame({"speaker": names, "value": -1.5}), path)
    assert not pd.read_csv(path, dtype=str, keep_default_na=False)["speaker"].str.match("[=+@-]").any()
    assert read_result(path).to_dict("list") == {"speaker": names, "value": [-1.5] * len(names)}
