"""Batch inference on a Ray instance that the test starts, and which talks to nothing but this machine."""

import contextlib
import os
import signal

import numpy as np
import pytest

import tenon
from local_ray import local_ray
from support import assert_close, make_model, node, random, reference

pytestmark = pytest.mark.frameworks

ROWS = 10_000
CORES = 3  # unlike the threads that the model is compiled with, and unlike most machines
X = random(ROWS, 64)
NETWORK = make_model(
    [node("MatMul", ["x", "w1"], ["h"]), node("Relu", ["h"], ["r"]), node("MatMul", ["r", "w2"], ["y"])],
    {"x": (np.float32, ["batch", 64])},
    ["y"],
    {"w1": random(64, 1024), "w2": random(1024, 10)},
)


@pytest.fixture(scope="module")
def ray():
    with local_ray(CORES) as ray:
        yield ray


def pyarrow_table(ids):
    import pyarrow

    return pyarrow.table({"id": ids, "features": list(X[ids])})


def test_a_job_gives_the_answers_of_one_process_though_its_worker_is_killed(ray, tmp_path, monkeypatch):
    class Doomed(tenon.ray.TenonModel):
        """The first is killed half way through the data, with answers that it has not returned."""

        def __call__(self, batch):
            answers = super().__call__(batch)
            if ROWS // 2 in batch["id"]:
                with contextlib.suppress(FileExistsError):
                    (tmp_path / "killed").touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)
            facts = {"process": os.getpid(), "threads": self._model.threads}
            return {**answers, **{name: np.full(len(batch["id"]), fact) for name, fact in facts.items()}}

    monkeypatch.setattr(tenon.ray, "TenonModel", Doomed)
    model = tenon.compile(NETWORK, threads=1)
    blocks = [pyarrow_table(ids) for ids in np.array_split(np.arange(ROWS), 20)]
    scored = tenon.ray.map_batches(
        ray.data.from_arrow(blocks),
        model,
        inputs={"x": "features"},
        num_cpus=CORES,
        compute=ray.data.ActorPoolStrategy(size=1),
    )
    (rows,) = scored.iter_batches(batch_size=2 * ROWS)

    order = np.argsort(rows["id"])
    np.testing.assert_array_equal(rows["id"][order], np.arange(ROWS))
    np.testing.assert_array_equal(rows["y"][order], model(X), strict=True)
    assert_close(rows["y"][order], reference(NETWORK, {"x": X})["y"])
    assert set(rows) == {"id", "y", "process", "threads"}
    assert (len(set(rows["process"])), set(rows["threads"])) == (2, {CORES})
