"""Batch inference on a Ray instance that the test starts, and which talks to nothing but this machine."""

import contextlib
import os
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import tenon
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
    # Sockets are made in the folder, so its path must be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Even so, Ray asks the clouds' metadata servers where it is, unless this file in the home folder says.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        patch.setenv("HOME", folder)
        # On any system, this makes Ray take the loopback address and not look up its route to a public one.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        assert "ray" not in sys.modules, "Ray reads its settings when it is imported"
        import ray

        patch.setenv("TENON_CC", "no-compiler-on-workers")
        ray.init(
            address="local",
            num_cpus=CORES,
            num_gpus=0,
            resources={"TPU": 0},  # one that is found is looked up in the metadata too
            object_store_memory=128 << 20,
            include_dashboard=False,
            _temp_dir=folder,
        )
        patch.delenv("TENON_CC")
        ray.data.DataContext.get_current().enable_progress_bars = False
        yield ray
        ray.shutdown()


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
