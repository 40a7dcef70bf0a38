import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pymc_mdl.core.errors import ArgumentError, MDLError, TooLargeError
from pymc_mdl.core.text import Line
from pymc_mdl.models import ModelFileError, mpt
from pymc_mdl.models.trees.expressions import parse_expression
from pymc_mdl.models.trees.files import read_model_file
from pymc_mdl.models.trees.polynomials import Expander, evaluate
from tests.models.helpers import COUNTS, EQN, MPTINR, free_names

POINT = {"Do": np.array([0.7]), "Dn": np.array([0.4]), "g": np.array([0.2])}
TRUTH = {"hit": 0.76, "miss": 0.24, "fa": 0.12, "cr": 0.88}
PROPERTY = settings(max_examples=200, deadline=None, derandomize=True, database=None)

SAVED = {
    "plain": lambda text: text,
    "count": lambda text: "6\n" + text,
    "title": lambda text: "Two high threshold\n" + text,
    "title with a tree's name": lambda text: "old new recognition\n" + text,
    "title with signs": lambda text: "2-HTM (Snodgrass & Corwin, 1988)\n\n" + text,
    "comments": lambda text: "# Bröder\n" + text.replace("\n", " # a\n", 1) + "#end",
    "blank lines": lambda text: "\n \n" + text.replace("\n\n", "\n\t\n\n") + "\n\n",
    "tabs": lambda text: text.replace(" ", "\t"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "spaces": lambda text: text.replace("*", " * ").replace("(1-", "( 1 - "),
    "typeset signs": lambda text: text.replace("-", "−").replace("*", "×"),
    "Windows": lambda text: text.replace("\n", "\r\n") + "\x1a",
    "old Mac": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
}


def probabilities(source, labels=None, point=POINT):
    categories = read_model_file(source, labels).categories
    return {c.label: evaluate(c.probability, point).item() for c in categories}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize(("text", "labels"), [(EQN, None), (MPTINR, list(TRUTH))])
def test_files_as_people_save_them(form, text, labels, tmp_path):
    path = tmp_path / "model.txt"
    path.write_bytes(SAVED[form](text).encode())
    for source in (SAVED[form](text), path, str(path)):
        assert probabilities(source, labels) == pytest.approx(TRUTH)


@pytest.mark.parametrize(
    "text",
    [
        "Title\n6\n" + EQN,
        "6\nTree Category Equation\n" + EQN,
        "Recognition\nExperiment 1\n\ntree\tcategory\tequation\n" + EQN,
        "Tree;Category;Equation\n" + EQN.replace(" ", ";"),
        EQN.replace(" ", ", "),
        "Title,,,\n" + EQN.replace(" ", ",").replace("\n", ",\n") + ",,,\n",
        "Model with g\n" + EQN.replace("\n", "\n\n"),
        EQN.replace("old", '"old items"'),
        EQN.replace("old", "old+").replace("new", "-1"),
    ],
)
def test_eqn_headings_and_labels(text):
    assert probabilities(text) == pytest.approx(TRUTH)


@pytest.mark.parametrize(
    ("text", "trees"),
    [
        ("# old\na\n1-a\n# new\nb\n1-b", "1122"),
        ("Title\n#\na\n1-a\n  # new\n#\nb\n1-b\n#\nb\n1-b\n\na\n1-a", "11223344"),
        ("a\n# misses\n1-a\n# new\nb\n# rejections\n1-b", "1122"),
        ("a\n1-a\n# never\n0", "111"),
        ("0.33333\n0.33333\n0.33333\n#\na\n1-a", "11122"),
    ],
)
def test_a_comment_line_ends_a_complete_tree(text, trees):
    assert "".join(category.tree for category in read_model_file(text).categories) == trees


def test_encodings(tmp_path):
    path = tmp_path / "model.eqn"
    path.write_text("Bröder\n" + EQN + "# Schütz", encoding="cp1252")
    assert probabilities(path) == pytest.approx(TRUTH)
    for text, encoding in [(EQN.replace("miss", "mäh"), "cp1252"), (EQN, "utf-16")]:
        path.write_text(text, encoding=encoding)
        with pytest.raises(ModelFileError, match="UTF-8"):
            read_model_file(path)


def test_numeric_labels_shared_labels_and_constants():
    text = "1 1 .25*g\n1 2 1-g/4\n2 1 1/3\n2 3 2/3*g^2\n2 4 2/3*(1-g**2)"
    truth = {"1:1": 0.05, "2": 0.95, "2:1": 1 / 3, "3": 0.08 / 3, "4": 0.64}
    assert probabilities(text) == pytest.approx(truth)


@pytest.mark.parametrize("name", ["lambda", "D.o", "_x", "θ1", "d'", "E", "e1", "p", "None"])
def test_parameter_names(name):
    assert free_names(mpt(EQN.replace("Do", name), COUNTS)) == {name, "Dn", "g"}


def test_the_rest_of_a_tree_keeps_its_precision():
    point = {"a": np.array([1 - 2.0**-40]), "b": np.array([1 - 2.0**-40])}
    rest = probabilities("a\n(1-a)*b\n1 - a - (1-a)*b", point=point)["3"]
    assert rest == pytest.approx(2.0**-80, abs=0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EQN.replace("new cr Dn\n", ""), r"Tree 'new' \(lines 4, 5\) does not sum to one"),
        ("old hit Do\n" + EQN, "Tree 'old'.*does not sum"),
        (EQN.replace("old hit Do", "odl hit Do"), "Line 1.*read as a title"),
        (EQN.replace("hit Do", "hit (Do"), "Line 1.*closing bracket"),
        (EQN.replace("miss (1-Do)*", "miss (1-Do)"), "Line 3.*expected"),
        (EQN.replace("new fa ", ""), "Line 4.*not an equation"),
        (MPTINR.replace("\n\n", "\n"), "sums to 2.*blank line"),
        ("0.33\n0.33\n0.33", "1/3"),
        ("a\nb\n1-a-b", "'3'.*negative"),
        ("0,5*a\n1-0,5*a", "point"),
        ("a/b\n1-a/b", "divide"),
        ("a\n1-a/0", "Line 2.*divide"),
        ("a\n1e999*a", "too large"),
        ("a\n9^9^9^9", "Line 2"),
        ("a\n1-pnorm(a)", "no functions"),
        ("# nothing\n\n", "fewer than two"),
        ("1\n2\n", "fewer than two|sum"),
        ("missing.eqn", "Cannot read the file 'missing.eqn'"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(ModelFileError, match=message):
        mpt(text, n=10)


def test_names_that_pymc_reserves_are_refused():
    with pytest.raises(ArgumentError, match="'draw' is taken"):
        mpt("draw\n1-draw", n=5)


def test_text_is_not_executed(tmp_path):
    marker = tmp_path / "marker"
    code = f"open('{marker}','w')"
    for text, restrictions in [(f"{code}\na\n1-a", ()), ("a\n1-a", [f"a = {code}"])]:
        with pytest.raises(ModelFileError):
            mpt(text, n=5, restrictions=restrictions)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("a\n" + "(" * 5000 + "1-a" + ")" * 5000, "nested"),
        ("a\n" + "*".join("a" * 51), "factors"),
        ("a\n" + "*".join(f"(a{i}+b{i})" for i in range(40)), "branches"),
        ("a\n1-a\n\n" * 201, "trees"),
        ("a\n" * 1001, "categories"),
        ("".join(f"a{i}*b\n" for i in range(501)), "parameters"),
        ("(a+b+c)^40\n" * 100, "products"),
        ("a\n" * 300_000, "characters"),
    ],
    ids=lambda value: value[:12],
)
def test_limits(text, limit):
    with pytest.raises(TooLargeError, match=limit):
        mpt(text, n=5)


def _combine(children):
    operations = {"+": np.add, "-": np.subtract, "*": np.multiply}
    return st.builds(
        lambda a, sign, b, gap: (f"({a[0]}{gap}{sign}{gap}{b[0]})", operations[sign](a[1], b[1])),
        children,
        st.sampled_from("+-*"),
        children,
        st.sampled_from(["", " ", "\t"]),
    )


LEAVES = [*((name, x.item()) for name, x in POINT.items()), ("1", 1), (".5", 0.5), ("g^2", 0.04)]


@PROPERTY
@given(st.recursive(st.sampled_from(LEAVES), _combine, max_leaves=10))
def test_expansion_keeps_the_value(expression):
    text, value = expression
    terms = parse_expression(text, Line(1, text), Expander())
    assert evaluate(terms, POINT).item() == pytest.approx(value, abs=1e-12)


def _fork(children):
    def join(name, left, right):
        x = POINT[name].item()
        return [([name, *path], x * p) for path, p in left] + [
            ([f"(1-{name})", *path], (1 - x) * p) for path, p in right
        ]

    return st.builds(join, st.sampled_from(list(POINT)), children, children)


TREES = _fork(st.recursive(st.just([([], 1.0)]), _fork, max_leaves=5))


@PROPERTY
@given(st.lists(TREES, min_size=1, max_size=3), st.sampled_from(list(SAVED)), st.randoms())
def test_random_trees_read_the_same_in_both_formats(trees, form, random):
    truth, eqn, blocks = {}, [], []
    for t, tree in enumerate(trees):
        lines = {}
        for i, (path, p) in enumerate(tree):
            label = f"c{t}_{i % 3}"
            truth[label] = truth.get(label, 0) + p
            eqn.append(f"{t} {label} {'*'.join(path)}\n")
            lines.setdefault(label, []).append("*".join(path))
        blocks.append("".join(" + ".join(line) + "\n" for line in lines.values()))
    random.shuffle(eqn)
    assert probabilities(SAVED[form]("".join(eqn))) == pytest.approx(truth)
    assert probabilities(SAVED[form]("\n".join(blocks)), list(truth)) == pytest.approx(truth)


@PROPERTY
@given(
    st.sampled_from([EQN, MPTINR]),
    st.integers(0, 100),
    st.integers(0, 100),
    st.text(st.sampled_from("ag10.()+-*/^#'\"<=\n ") | st.characters(), max_size=6),
)
def test_damaged_text_is_refused_or_is_a_valid_model(text, start, length, damage):
    damaged = text[:start] + damage + text[start + length % 8 :] + "\n"
    try:
        mpt(damaged, n=5)
    except MDLError:
        return
    file = read_model_file(damaged)
    point = dict.fromkeys(file.parameters, np.array([0.3]))
    for tree in file.trees.values():
        assert sum(evaluate(c.probability, point).item() for c in tree) == pytest.approx(1)


def test_text_with_undecoded_bytes_is_refused():
    with pytest.raises(ModelFileError, match="not UTF-8"):
        read_model_file(EQN.replace("miss", "vers\udce4umt"))
