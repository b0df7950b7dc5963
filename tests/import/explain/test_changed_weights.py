"""Changing one size of a weight is refused at its layer or the first that it contradicts, or leaves a valid model.

The judge is ONNX Runtime, which runs the changed model and names the node at which it stops. Each weight is external
data in one file of zeros, so a trial writes only the graph.
"""

import json
import random
import re
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

from common import ZOO, exported
from workload import example_feeds

pytestmark = pytest.mark.slow

TRIALS = 20
ZEROS = "zeros.bin"


def is_weight(tensor):
    return tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 0


def size_in_bytes(weight):
    return 4 * int(np.prod(weight.dims))


def point_at_zeros(weight):
    weight.ClearField("raw_data")
    weight.ClearField("external_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value=ZEROS)
    weight.external_data.add(key="length", value=str(size_in_bytes(weight)))


def hollow(path, folder):
    """The model with no weights of its own, and no declared shapes but those of its inputs."""
    model = onnx.load(path)
    weights = list(filter(is_weight, model.graph.initializer))
    for weight in weights:
        point_at_zeros(weight)
    model.graph.ClearField("value_info")
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    with open(folder / ZEROS, "wb") as zeros:
        zeros.truncate(2 * max(map(size_in_bytes, weights)))
    return model.SerializeToString()


def change_a_weight(model, generator):
    weight = generator.choice(list(filter(is_weight, model.graph.initializer)))
    axis = generator.randrange(len(weight.dims))
    size = weight.dims[axis]
    weight.dims[axis] = generator.choice(sorted({1, size // 2, size - 1, size + 1, 2 * size} - {0, size}))
    point_at_zeros(weight)
    return weight.name, f"axis {axis} of {weight.name} from {size} to {weight.dims[axis]}"


def judge(path, feeds):
    """None if ONNX Runtime runs the model, or else what it says."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.disable_prepacking", "1")
    try:
        onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run(None, feeds)
    except Exception as error:
        return str(error)
    return None


def layers_after(model, names):
    """The names of the layers that depend on these tensors."""
    names, layers = set(names), set()
    for node in model.graph.node:
        if names & set(node.input):
            names.update(node.output)
            layers.add(node.name)
    return layers


def readers(model, weight):
    """The layers that read the weight, even through the Identity with which exporters share one."""
    names = {weight} | {
        node.output[0] for node in model.graph.node if node.op_type == "Identity" and weight in node.input
    }
    return {node.name for node in model.graph.node if names & set(node.input)}


@pytest.mark.parametrize("name", ZOO)
def test_a_changed_weight(run, tmp_path, name, capsys):
    original, feeds = hollow(exported(name), tmp_path), example_feeds(exported(name))
    shapes = [f"--shape={port}={'x'.join(map(str, array.shape))}" for port, array in feeds.items()]
    generator, counts = random.Random(name), Counter()
    for _ in range(TRIALS):
        model = onnx.load_from_string(original)
        weight, change = change_a_weight(model, generator)
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        done = run("check", "model.onnx", "--json", *shapes)
        assert done.returncode in (0, 1), f"{change}: {done.stderr}"
        errors = json.loads(done.stdout)["errors"]
        if not errors:
            assert judge(tmp_path / "model.onnx", feeds) is None, change
            assert run("ir", "model.onnx", *shapes).returncode == 0, change
            counts["valid"] += 1
            continue
        assert {error["code"] for error in errors} == {"shape-mismatch"}, f"{change}: {errors}"
        layer = errors[0]["layer"]
        if layer in readers(model, weight):
            counts["at its layer"] += 1
            continue
        # The judge may check layers in another order, but it must not stop before this one.
        verdict = judge(tmp_path / "model.onnx", feeds)
        assert verdict, f"{change}: {errors}"
        stopped = next(node for node in model.graph.node if re.search(rf"[(']{re.escape(node.name)}[)']", verdict))
        assert layer in layers_after(model, [weight]), f"{change}: {errors}"
        assert layer not in layers_after(model, stopped.output), f"{change}: {verdict}"
        counts["at a later layer"] += 1
    with capsys.disabled():
        print(f"\n{name}: {dict(sorted(counts.items()))}")
