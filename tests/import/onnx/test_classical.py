"""The classical models of ai.onnx.ml, against ONNX Runtime."""

import numpy as np
import pytest

import tenon
from support import assert_close, check_model, make_model, node, random, reference, refusal

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
SPLITS = [-1, -0.0, 0.5, 1, np.inf, -np.inf]
# Every way to meet a split, in whole groups of rows and a rest.
ROWS = np.random.default_rng(0).choice(
    np.float32([*SPLITS, 0, 0.7, -3, np.nan, np.nextafter(np.float32(1), 2)]), (43, 4)
)
X = random(11, 4)


def ml(op, inputs, outputs, **attributes):
    return node(op, inputs.split(), outputs.split(), domain="ai.onnx.ml", **attributes)


def check(nodes, **feeds):
    model = make_model(nodes, feeds, [name for each in nodes for name in each.output])
    check_model(model, feeds, opt_levels=(3,))


def forest(stem, targets_of, trees=13, lowest=-1):
    """Random trees of up to four levels, with ids that are not their places. `targets_of` takes a tree's number."""
    rng, nodes, votes = np.random.default_rng(1), [], []

    def grow(tree, id, depth):
        if depth == 4 or rng.random() < 0.2:
            nodes.append((tree, id, 0, "LEAF", 0.0, 0, 0, 0))
            votes.extend((tree, id, target, rng.uniform(lowest, 1) / 6) for target in targets_of(tree))
            return
        test = int(rng.integers(4)), str(rng.choice(MODES)), float(rng.choice(SPLITS))
        nodes.append((tree, id, *test, 2 * id + 2, 2 * id + 1, int(rng.integers(2))))
        for child in (2 * id + 2, 2 * id + 1):
            grow(tree, child, depth + 1)

    for tree in range(trees):
        grow(tree, 0, 0)
    fields = "treeids nodeids featureids modes values truenodeids falsenodeids missing_value_tracks_true"
    names = [
        *(f"nodes_{each}" for each in fields.split()),
        *(f"{stem}_{each}" for each in ["treeids", "nodeids", "ids", "weights"]),
    ]
    return dict(zip(names, map(list, (*zip(*nodes, strict=True), *zip(*votes, strict=True))), strict=True))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tree_regressors(dtype):
    spreads = {"all": lambda _: range(3), "each": lambda tree: [tree % 3], "two": lambda _: [0, 2]}
    cases = [("SUM", "all"), ("SUM", "each"), ("AVERAGE", "each"), ("MIN", "two"), ("MAX", "each")]
    settings = [{"aggregate_function": function, **forest("target", spreads[spread])} for function, spread in cases]
    nodes = [
        ml("TreeEnsembleRegressor", "x", f"y{i}", n_targets=3, base_values=[1.0, 0.0, 3.0], **each)
        for i, each in enumerate(settings)
    ]
    check(nodes, x=ROWS.astype(dtype))


def test_tree_classifiers():
    settings = [
        {"classlabels_strings": list("abc"), **forest("class", lambda _: range(3), lowest=0)},
        {"classlabels_int64s": [3, 5, 7], "post_transform": "SOFTMAX", **forest("class", lambda tree: [tree % 3])},
        {"classlabels_int64s": [0, 1], **forest("class", lambda _: [0], trees=6, lowest=0)},
        {
            "classlabels_int64s": [0, 1],
            "post_transform": "LOGISTIC",
            "base_values": [0.1],
            **forest("class", lambda _: [0]),
        },
    ]
    nodes = [ml("TreeEnsembleClassifier", "x", f"label{i} p{i}", **each) for i, each in enumerate(settings)]
    model = make_model(nodes, {"x": (np.float32, ["rows", 4])}, [name for each in nodes for name in each.output])
    compiled = tenon.compile(model)
    for rows in (ROWS, ROWS[:1], np.tile(ROWS, (30, 1))):
        expected = reference(model, {"x": rows})
        actual = compiled.run({"x": rows})
        assert actual.pop("label0").tolist() == expected.pop("label0").tolist()
        assert_close(list(actual.values()), list(expected.values()))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"nodes_truenodeids": 99}, "has no node 99"),
        ({"nodes_nodeids": 2}, "repeat an id"),
        ({"nodes_featureids": 4}, "read 5 features, but the input has 4"),
        ({"target_ids": 1}, "a target that does not exist"),
        ({"nodes_truenodeids": 0, "nodes_falsenodeids": 0}, ""),
    ],
)
def test_a_damaged_tree_is_refused(change, words):
    settings = forest("target", lambda _: [0])
    for name, value in change.items():
        settings[name][0] = value
    model = make_model([ml("TreeEnsembleRegressor", "x", "y", n_targets=1, **settings)], {"x": ROWS}, ["y"])
    error = refusal(lambda: tenon.compile(model)(ROWS))
    assert error.op == "TreeEnsembleRegressor" and words in error.message


def numbers(count, seed=2):
    return random(count, seed=seed).tolist()


def test_linear_models_and_svms():
    linear = {"coefficients": numbers(12), "intercepts": numbers(3)}
    nodes = [
        ml("LinearRegressor", "x", "y", targets=3, **linear),
        ml("LinearClassifier", "x", "label p", classlabels_ints=[4, 5, 6], post_transform="LOGISTIC", **linear),
    ]
    for i, kernel in enumerate(["LINEAR", "POLY", "RBF", "SIGMOID"]):
        svm = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": numbers(24)}
        nodes.append(
            ml("SVMRegressor", "x", f"y{i}", n_supports=6, coefficients=numbers(6), rho=[0.2], one_class=i % 2, **svm)
        )
        sizes = [[2, 4], [1, 3, 2]][i % 2]
        svm |= {"classlabels_ints": list(range(len(sizes))), "coefficients": numbers(6 * len(sizes) - 6, 3)}
        nodes.append(
            ml("SVMClassifier", "x", f"label{i} p{i}", vectors_per_class=sizes, rho=numbers(2 * len(sizes) - 3), **svm)
        )
    check(nodes, x=X)


def test_features():
    nodes = [ml("Normalizer", "x", norm, norm=norm) for norm in ("MAX", "L1", "L2")]
    nodes += [
        ml("Imputer", "gaps", "filled", replaced_value_float=np.nan, imputed_value_floats=numbers(4)),
        ml("Imputer", "ids", "known", replaced_value_int64=2, imputed_value_int64s=[9]),
        ml("OneHotEncoder", "ids", "by_id", cats_int64s=[5, 2, 1]),
        ml("OneHotEncoder", "words", "by_word", cats_strings=["b", "a"], zeros=0),
        ml("FeatureVectorizer", "x x", "joined", inputdimensions=[4, 6]),
    ]
    x = X * (np.arange(11) > 0)[:, None]
    check(nodes, x=x, gaps=ROWS, ids=np.int64([[1, 2], [3, 5]]), words=np.array(["a", "b", "a"], object))


def test_an_unknown_category_fails_the_run_if_asked_to():
    model = make_model([ml("OneHotEncoder", "x", "y", cats_int64s=[5, 2], zeros=0)], {"x": np.int64([5])}, ["y"])
    assert refusal(tenon.compile(model), np.int64([4])).code == "index-out-of-range"


def test_a_zip_map_stays_a_matrix():
    model = make_model([ml("ZipMap", "x", "y", classlabels_int64s=[1, 2, 3, 4])], {"x": X}, ["y"])
    assert_close(tenon.compile(model)(X), X)
    assert refusal(tenon.check, model, shapes={"x": (1, 3)}).code == "shape-mismatch"
