"""Batch inference on Ray Data: the model is compiled once, and the workers only load it.

>>> model = tenon.compile("resnet50.onnx", shapes={"x": ("batch", 3, 224, 224)})
>>> scored = tenon.ray.map_batches(dataset, model, inputs={"x": "image"}, num_cpus=4)
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tenon._binding.array import Array
from tenon._binding.optional import require
from tenon._model import Model
from tenon._tools.batches import Columns, Layout

if TYPE_CHECKING:
    from ray.data import Dataset

__all__ = ["map_batches"]

_PURPOSE = "running a model on Ray Data"


class TenonModel:
    """A worker, under the name that Ray's progress and logs show. Ray makes another when one dies."""

    def __init__(self, reference: Any, layout: Layout) -> None:
        ray = require("ray", _PURPOSE)
        # Ray only counts cores and pins nothing, so left alone each worker would use the whole machine's.
        cores = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)
        self._model: Model = ray.get(reference).with_threads(max(1, int(cores)))
        self._layout = layout

    def __call__(self, batch: Columns) -> dict[str, Array]:
        return self._layout.run(self._model, batch)


def map_batches(
    dataset: "Dataset",
    model: Model,
    *,
    inputs: Mapping[str, str] | None = None,
    outputs: Mapping[str, str] | None = None,
    keep: Sequence[str] | None = None,
    batch_size: int = 32,
    num_cpus: float = 1,
    **ray_options: Any,
) -> "Dataset":
    """Runs a model on each row of a Ray data set. The first axis of each input and output is the batch.

    Args:
        dataset: Its rows hold one example each, with no batch axis.
        model: From `tenon.compile` or `tenon.load`, for a target that every worker's CPU can run.
        inputs: The column for each input that is not named like its column.
        outputs: The outputs that are wanted, each with a column to put it in. By default all, under their own names.
        keep: The columns to pass on. By default, those that are not inputs.
        batch_size: The rows that a worker takes at a time. It is rounded up to suit a model with a fixed batch.
        num_cpus: The cores that each worker asks Ray for, and runs on.
        **ray_options: Further arguments of `Dataset.map_batches`, such as `compute`.

    Returns:
        A data set with the kept columns and the outputs.
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a model from tenon.compile or tenon.load, not {type(model).__name__}")
    layout = Layout(model, inputs, outputs, keep)
    step = layout.fixed_rows or 1
    # The artifact goes into the object store, from which each machine fetches it once for all its workers.
    reference = require("ray", _PURPOSE).put(model)
    return dataset.map_batches(
        TenonModel,
        fn_constructor_args=(reference, layout),
        batch_size=-(-batch_size // step) * step,
        batch_format="numpy",
        num_cpus=num_cpus,
        **ray_options,
    )
