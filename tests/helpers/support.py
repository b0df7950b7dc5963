"""Builds small ONNX models and compares Tenon's answers with ONNX Runtime's.

x = random(1, 3, 8, 8)
model = make_model([node("Conv", ["x", "w"], ["y"])], {"x": x}, ["y"], {"w": random(4, 3, 3, 3, seed=1)})
check_model(model, {"x": x})
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import tenon

node = helper.make_node

TOLERANCE = 1e-4


def random(*shape, dtype=np.float32, seed=0):
    """Standard normal values, the same for the same arguments."""
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape)).astype(dtype)


def _declare_input(name, example):
    dtype, shape = example if isinstance(example, tuple) else (example.dtype, example.shape)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def make_model(nodes, inputs, outputs, weights=None, opset=17):
    """A model of `nodes`.

    `inputs` maps each name to an example array, or to (dtype, shape) with strings for symbolic dimensions.
    `outputs` lists names, whose types are left to be inferred. `weights` maps names to arrays.
    """
    graph = helper.make_graph(
        nodes,
        "test",
        [_declare_input(name, example) for name, example in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (weights or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    version = max(7, helper.find_min_ir_version_for(opsets))
    opsets += [helper.make_opsetid(domain, 1) for domain in sorted({each.domain for each in nodes} - {""})]
    return helper.make_model(graph, opset_imports=opsets, ir_version=version)


def parse_model(text, opset=17):
    """A model from one graph in ONNX's text syntax."""
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]>\n{text}')


def reference_session(model):
    """ONNX Runtime with its rewrites off. `model` is a ModelProto or a path."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def reference(model, feeds):
    """ONNX Runtime's outputs by name."""
    session = reference_session(model)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds), strict=True))


def assert_close(actual, expected, tolerance=TOLERANCE, label=""):
    """Same type and shape; integers, NaNs and infinities equal; other floats within a relative L2 error."""
    if expected is None or isinstance(expected, list):
        assert type(actual) is type(expected), label
        for one, other in zip(actual or [], expected or [], strict=True):
            assert_close(one, other, tolerance, label)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected, err_msg=label)
        return
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite], err_msg=label)
    error, scale = np.linalg.norm(actual[finite] - expected[finite]), np.linalg.norm(expected[finite])
    assert error <= tolerance * scale, f"{label}: L2 error {error:.3g} against a norm of {scale:.3g}"
    # One wrong element among a million hardly moves the norm.
    slack, typical = 100 * tolerance, scale / max(finite.sum(), 1) ** 0.5
    np.testing.assert_allclose(actual[finite], expected[finite], rtol=slack, atol=slack * typical, err_msg=label)


def check_model(model, feeds, opt_levels=(0, 3), targets=("native",), tolerance=TOLERANCE, **options):
    """Compiles `model` once for each level and target, and compares every output with ONNX Runtime's.

    `feeds` is a dict of inputs, or a list of them to run through each compiled model. `options` go to tenon.compile.
    """
    runs = [(feed, reference(model, feed)) for feed in (feeds if isinstance(feeds, list) else [feeds])]
    for target in targets:
        for opt_level in opt_levels:
            compiled = tenon.compile(model, target=target, opt_level=opt_level, **options)
            for feed, expected in runs:
                actual = compiled.run(feed)
                assert list(actual) == list(expected)
                for name, value in expected.items():
                    assert_close(actual[name], value, tolerance, f"'{name}' at -O{opt_level} for {target}")


def refusal(action, *arguments, **named):
    """The TenonError that calling `action` must raise."""
    with pytest.raises(tenon.TenonError) as caught:
        action(*arguments, **named)
    return caught.value


def runnable_targets():
    """The portable target, and each x86 target whose code this CPU can run."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {
        "llvm": set(),
        "llvm -mcpu=core-avx2": {"avx2", "fma"},
        "llvm -mcpu=skylake-avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    }
    return tuple(target for target, features in needs.items() if features <= flags)


def build_c_program(source, folder, *flags):
    """The path of a program made from one C file, the public headers and this build's library."""
    build, program = os.environ["TENON_BUILD_DIR"], Path(folder) / Path(source).stem
    command = [os.environ.get("TENON_CC", "cc"), "-std=c11", "-Werror", *os.environ.get("TENON_CFLAGS", "").split()]
    command += [f"-I{Path(__file__).parents[2]}/include", source, "-o", program, f"-L{build}", "-ltenon"]
    subprocess.run([*command, f"-Wl,-rpath,{build}", *flags], check=True)
    return program


def assert_matches_file(text, path):
    """`text` equals the file's contents. `scripts/test --update-expected` rewrites the file instead."""
    if os.environ.get("TENON_UPDATE_EXPECTED") == "1":
        Path(path).write_text(text)
    assert text == Path(path).read_text()
