"""Random forests and boosted trees against ONNX Runtime, as their libraries' converters write them."""

import argparse
import itertools
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import datasets, ensemble

import tenon
from common import describe, machine, positive, table_head, table_row
from engines import Runner, runner_of
from speed import interleave, relative_error

ROWS, FEATURES = 5000, 30


def converted(library: str, model: Any, x: Any) -> bytes:
    """Without ZipMap, which would make ONNX Runtime build a dict for each row."""
    types = [("X", FloatTensorType([None, FEATURES]))]
    if library == "xgboost":
        return onnxmltools.convert_xgboost(model, initial_types=types).SerializeToString()
    if library == "lightgbm":
        return onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=False).SerializeToString()
    options = {"zipmap": False} if hasattr(model, "classes_") else None
    return skl2onnx.to_onnx(model, x[:1], options=options).SerializeToString()


def models(x: Any, labels: Any) -> Iterator[tuple[str, bytes]]:
    """Each has its library's defaults, and so 100 trees or rounds."""
    kinds = {
        "forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, {"n_jobs": -1}),
        "xgboost": (xgboost.XGBClassifier, xgboost.XGBRegressor, {}),
        "lightgbm": (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor, {"verbose": -1}),
    }
    targets = {"2 classes": labels % 2, "5 classes": labels, "regression": labels + x[:, 0] * x[:, 1]}
    for library, (classifier, regressor, settings) in kinds.items():
        for task, y in targets.items():
            model = (regressor if task == "regression" else classifier)(random_state=0, **settings).fit(x, y)
            yield f"{library}, {task}", converted(library, model, x)


def on_rows(run: Runner, rows: Any, batch: int) -> Runner:
    """Each call gets the next batch, so that the CPU cannot learn one row's way through the trees."""
    batches = itertools.cycle([{"X": rows[start : start + batch]} for start in range(0, len(rows), batch)])
    return lambda _: run(next(batches))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--rounds", type=positive, default=3)
    arguments = parser.parse_args()
    print(describe(machine(["tenon", "onnxruntime", "scikit-learn"])))
    x, labels = datasets.make_classification(ROWS + 1000, FEATURES, n_informative=15, n_classes=5, random_state=0)
    x = x.astype(np.float32)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = arguments.threads, 3
    header = ("model", "batch", "tenon us", "peer us", "ratio", "  error")
    print(table_head(header))
    for name, contents in models(x[:ROWS], labels[:ROWS]):
        model, session = (
            tenon.compile(contents, threads=arguments.threads),
            onnxruntime.InferenceSession(contents, options),
        )
        for batch in (1, 1000):
            runners = {"tenon": on_rows(runner_of(model), x[ROWS:], batch)}
            runners["peer"] = on_rows(partial(session.run, None), x[ROWS:], batch)
            error = relative_error(*(run({})[-1:] for run in runners.values()))
            ours, theirs = map(statistics.median, interleave(runners, {}, arguments.rounds).values())
            cells = [f"{ours * 1e6:.1f}", f"{theirs * 1e6:.1f}", f"{theirs / ours:.2f}", f"{error:.1e}"]
            print(table_row([name, str(batch), *cells], header), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
