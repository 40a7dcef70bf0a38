import numpy as np
import pandas as pd
import pytest

import pymc_mdl as mdl
from pymc_mdl.core.errors import DataError
from pymc_mdl.models import ModelFileError, mpt, mpt_datasets, read_mdt
from tests.models.helpers import EQN, MPTINR

ONE = "Group #1, lag 0\nhit 75\nmiss 25\nfa 30\ncr 70\n=====\n"
TWO = ONE + "Group #2\ncr 9\nfa 1\nhit 6\nmiss 4\n=====\n"
TRUTH = pd.DataFrame({"hit": [75, 6], "miss": [25, 4], "fa": [30, 1], "cr": [70, 9]})


@pytest.mark.parametrize("seed", range(40))
def test_files_as_people_save_them(seed, tmp_path):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    names = pick(["1", "2", "3"], ["hit", "false alarm", "größer"])
    counts = rng.choice([0, 7, 90, 1234, 100000], (pick(1, 3), 3))
    gap, quote = pick(" ", "\t", "      ", ";", ",", "\xa0"), pick("", '"')
    number = pick("{}", "{}.0", "{:g}", "{:.6e}", '"{}"', "{},00")
    title = pick("dataset {}", "{}", "Bröder (1990), Nr. #{}", "1 {}")
    lines = pick([], [""], ["# saved on Monday"], ["==="])
    for i, row in enumerate(counts):
        lines += [title.format(i), *pick([], [""])]
        for j in rng.permutation(3):
            cells = f"{quote}{names[j]}{quote}{gap}{number.format(row[j])}"
            lines.append(pick("", " ") + cells + pick("", gap, " # checked"))
        lines += [pick("=", "===", "=" * 56 + gap), *pick([], [gap])]
    text = "".join(line + pick("\n", "\r\n", "\r") for line in lines)
    text = pick("", "\ufeff") + pick(text, text + "\x1a", text.rstrip("\r\n=" + gap))
    (tmp_path / "data.mdt").write_bytes(text.encode())
    for source in (text, tmp_path / "data.mdt", str(tmp_path / "data.mdt")):
        frame = read_mdt(source)
        assert frame[names].to_numpy().tolist() == counts.tolist()
        assert list(frame.index) == [title.format(i) for i in range(len(counts))]
        assert frame.shape == counts.shape


def test_titles_that_repeat_are_lacking_or_are_in_a_legacy_encoding(tmp_path):
    assert list(read_mdt(ONE * 2).index) == ["Group #1, lag 0 (1)", "Group #1, lag 0 (2)"]
    assert read_mdt("1 5\n2 6\n=\n1 7\n2 8").to_dict("list") == {"1": [5, 7], "2": [6, 8]}
    assert (read_mdt(TWO.replace("Group #2", "")).to_numpy() == TRUTH).all(axis=None)
    (tmp_path / "old.mdt").write_text(TWO.replace("Group", "Bröder"), encoding="cp1252")
    assert (read_mdt(tmp_path / "old.mdt").to_numpy() == TRUTH).all(axis=None)


def test_every_entry_point_reads_the_same_counts():
    fit = mdl.mle(mpt(EQN, ONE, ["Dn = Do"])).log_likelihood
    assert fit == mdl.mle(mpt(EQN, TRUTH.iloc[0], ["Dn = Do"])).log_likelihood
    numbered = "dataset 1\n1 75\n2 25\n3 30\n4 70\n===\n"
    assert mdl.mle(mpt(MPTINR, numbered, ["Dn = Do"])).log_likelihood == pytest.approx(fit)
    assert mpt_datasets(EQN, TWO)["Group #2"]["counts_new"].to_dict() == {"cr": 9, "fa": 1}
    models = {
        "finished": mpt(EQN, n=5, restrictions=["Dn = Do"]),
        "built": lambda counts: mpt(EQN, counts, ["Dn = Do"]),
    }
    table = mdl.compare_each(models, TWO, criteria="fia", tol=0.1, progressbar=False)
    assert table.loc["Group #1, lag 0", "log_lik"].tolist() == pytest.approx([fit, fit])
    with pytest.raises(DataError, match="'lure', which the model lacks"):
        mdl.compare_each(models, TWO.replace("fa ", "lure 3\nfa "))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO, "2 data sets.*read_mdt"),
        (TWO.replace("=====\n", "", 1).replace("#", ""), "Line 7.*'cr' again"),
        (TWO.replace("fa 1\n", ""), "Line 7.*without the categories 'fa'"),
        (ONE.replace("fa", "hit"), "Line 4.*'hit' again"),
        (ONE.replace("fa 30\n", ""), "lack the categories 'fa'"),
        (ONE.replace("cr", "lure 3\ncr"), "'lure', which the model lacks"),
        *((ONE.replace("75", x), "Line 2.*thousands") for x in ("1.000", "1,075")),
        *((ONE.replace("75", x), "Line 2.*whole") for x in ("7.5", "7,5", "-1", "1e999", "1.2.3")),
        *((ONE.replace("75", x), "Line 2.*not a category") for x in ("", "NA", "75%")),
        (ONE.replace("hit", "h\udce4t"), "Line 2.*UTF-8"),
        ("hit,miss,fa,cr\n75,25,30,70\n", "read_csv"),
        ("Title\n===\n", "no counts"),
        ("missing.mdt", "Cannot read the file"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(DataError, match=message):
        mpt(EQN, text)


def test_a_project_file_is_recognised(tmp_path):
    path = tmp_path / "study.mpt"
    path.write_bytes(b"\xac\xed\0\x05sr\0\x18multitree.utils.SaveData\r\xa8" + bytes(600_000))
    for arguments in [(path, ONE), (EQN, path), (EQN, ONE, path)]:
        with pytest.raises((DataError, ModelFileError), match="multiTree project"):
            mpt(*arguments)
