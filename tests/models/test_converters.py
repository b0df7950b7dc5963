"""Classical models as their libraries' converters write them, against those libraries and ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest

import tenon.onnxruntime

skl2onnx = pytest.importorskip("skl2onnx")
import lightgbm  # noqa: E402
import onnxmltools  # noqa: E402
import xgboost  # noqa: E402
from onnxmltools.convert.common.data_types import FloatTensorType  # noqa: E402
from sklearn import datasets, ensemble, impute, linear_model, pipeline, preprocessing, svm, tree  # noqa: E402

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

X, LABELS = datasets.make_classification(600, 8, n_informative=5, n_classes=3, random_state=0)
X = X.astype(np.float32)
GAPS = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
CONVERTERS = {"xgboost": onnxmltools.convert_xgboost, "lightgbm": onnxmltools.convert_lightgbm}
CLASSIFIERS = [
    (tree.DecisionTreeClassifier(), X),
    (ensemble.RandomForestClassifier(21, random_state=0), X),
    (ensemble.GradientBoostingClassifier(n_estimators=20), X),
    (linear_model.LogisticRegression(), X),
    (svm.SVC(), X),
    (
        pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), linear_model.RidgeClassifier()),
        GAPS,
    ),
    (xgboost.XGBClassifier(n_estimators=20), GAPS),
    (lightgbm.LGBMClassifier(n_estimators=20, verbose=-1), GAPS),
]
REGRESSORS = [
    (ensemble.RandomForestRegressor(20), X),
    (ensemble.GradientBoostingRegressor(n_estimators=20), X),
    (linear_model.Ridge(), X),
    (svm.SVR(), X),
    (xgboost.XGBRegressor(n_estimators=20), GAPS),
    (lightgbm.LGBMRegressor(n_estimators=20, verbose=-1), GAPS),
]


def check(model, x, y):
    model.fit(x[:400], y[:400])
    if convert := CONVERTERS.get(type(model).__module__.partition(".")[0]):
        converted = convert(model, initial_types=[("X", FloatTensorType([None, x.shape[1]]))])
    else:
        converted = skl2onnx.to_onnx(model, x[:1])
    sessions = (ort.InferenceSession(converted.SerializeToString()) for ort in (tenon.onnxruntime, onnxruntime))
    ours, theirs = (session.run(None, {"X": x[400:]}) for session in sessions)
    if hasattr(model, "classes_"):  # ONNX Runtime's rounding breaks ties in any way
        theirs[0] = model.predict(x[400:])
    for actual, expected in zip(ours, theirs, strict=True):
        if isinstance(expected, list):
            assert [list(row) for row in actual] == [list(row) for row in expected]
            actual, expected = ([list(row.values()) for row in rows] for rows in (actual, expected))
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("model", "x"), CLASSIFIERS, ids=[type(model).__name__ for model, _ in CLASSIFIERS])
def test_a_classifier(model, x, classes):
    check(model, x, LABELS % classes)


@pytest.mark.parametrize(("model", "x"), REGRESSORS, ids=[type(model).__name__ for model, _ in REGRESSORS])
def test_a_regressor(model, x):
    check(model, x, LABELS + X[:, 0] * X[:, 1])
