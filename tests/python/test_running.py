"""Running a model from Python: arguments, results, conversions, memory and threads."""

import gc
import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tenon
from support import assert_close, make_model, node, random, refusal

A, B = random(2, 3), random(2, 3, seed=1)


def identities(dtypes, shape):
    inputs = {np.dtype(dtype).name: (dtype, shape) for dtype in dtypes}
    return make_model(
        [node("Identity", [name], [f"{name}_out"]) for name in inputs], inputs, [f"{n}_out" for n in inputs]
    )


@pytest.fixture(scope="module")
def pair():
    nodes = [node("Sub", ["a", "b"], ["difference"]), node("Add", ["a", "b"], ["both"])]
    return tenon.compile(make_model(nodes, {"a": A, "b": B}, ["difference", "both"]))


@pytest.fixture(scope="module")
def negate():
    return tenon.compile(make_model([node("Neg", ["x"], ["y"])], {"x": (np.float32, ["n", 3])}, ["y"]))


@pytest.fixture(scope="module")
def pass_int8():
    return tenon.compile(identities([np.int8], ["n"]))


def test_signature(pair, negate):
    assert pair.inputs == (tenon.Port("a", np.float32, (2, 3)), tenon.Port("b", np.float32, (2, 3)))
    assert [port.name for port in pair.outputs] == ["difference", "both"]
    assert repr(negate) == "<tenon.Model (x: float32[n, 3]) -> (y: float32[n, 3])>"


def test_run_returns_a_dict_in_output_order(pair):
    for inputs in ({"b": B, "a": A}, [A, B], (A, B)):
        outputs = pair.run(inputs)
        assert list(outputs) == ["difference", "both"]
        np.testing.assert_array_equal(outputs["difference"], A - B, strict=True)
        np.testing.assert_array_equal(outputs["both"], A + B, strict=True)


def test_call_returns_one_array_or_a_tuple(pair, negate):
    np.testing.assert_array_equal(negate(A), -A, strict=True)
    for outputs in (pair(A, B), pair(A, b=B), pair(b=B, a=A)):
        assert isinstance(outputs, tuple)
        np.testing.assert_array_equal(outputs, (A - B, A + B))


@pytest.mark.parametrize(
    ("leading", "named", "words"),
    [
        ((A,), {}, "input 'b' was not given"),
        ((A, B, A), {}, "3 inputs were given for 2"),
        ((A,), {"a": A}, "input 'a' was given twice"),
    ],
)
def test_wrong_arguments_list_the_inputs(pair, leading, named, words):
    error = refusal(pair, *leading, **named)
    assert error.message == words
    assert "'a', 'b'" in error.help


def test_a_misspelt_input_suggests_the_nearest(pair):
    error = refusal(pair, A, B=B)
    assert (error.message, error.help) == ("the model has no input 'B'; its inputs are 'a', 'b'", "did you mean 'b'?")


def test_run_does_not_take_the_rows_of_an_array_for_inputs(pair):
    with pytest.raises(TypeError, match="dict or a list"):
        pair.run(np.stack([A, B]))


@pytest.mark.parametrize("shape", [(), (3,), (2, 4), (1, 2, 3), (1,) * 30])
def test_wrong_shape_names_the_input_and_leaves_the_model_usable(negate, shape):
    error = refusal(negate, np.zeros(shape, np.float32))
    assert error.code == "shape-mismatch"
    assert "'x'" in str(error)
    np.testing.assert_array_equal(negate(A), -A)


def test_symbolic_sizes_vary_between_runs(negate):
    for count in (5, 0, 1000, 1):
        x = random(count, 3)
        np.testing.assert_array_equal(negate(x), -x, strict=True)


def test_outputs_belong_to_the_caller(pair, negate):
    first = [*pair(A, B), negate(A)]
    pair(B, A), negate(B)
    np.testing.assert_array_equal(first, [A - B, A + B, -A])
    assert all(output.flags.owndata and output.flags.writeable for output in first)


def test_every_element_type_and_scalars():
    dtypes = [np.bool_, np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
    dtypes += [np.float16, np.float32, np.float64, ml_dtypes.bfloat16]
    inputs = [np.array(index + 1).astype(dtype) for index, dtype in enumerate(dtypes)]
    for actual, expected in zip(tenon.compile(identities(dtypes, []))(*inputs), inputs, strict=True):
        assert (actual.dtype, actual.shape, actual.tobytes()) == (expected.dtype, (), expected.tobytes())


@pytest.mark.parametrize(
    "value",
    [
        np.asfortranarray(A),
        np.repeat(A, 2, axis=1)[:, ::2],
        A[::-1].copy()[::-1],
        A.astype(">f4"),
        A.astype(np.float64),
        A.tolist(),
        np.frombuffer(A.tobytes(), np.float32).reshape(2, 3),
        np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(2, 3),
    ],
    ids=["fortran", "strided", "reversed", "big-endian", "float64", "list", "read-only", "unaligned"],
)
def test_other_layouts_and_types_are_converted(negate, value):
    np.testing.assert_array_equal(negate(value), -A, strict=True)


def test_conversions_that_keep_the_values_are_made(pass_int8):
    for value in ([-128, 0, 127], np.array([-128.0, 0.0, 127.0])):
        np.testing.assert_array_equal(pass_int8(value), np.array([-128, 0, 127], np.int8), strict=True)


@pytest.mark.parametrize("value", [[128], [0.5], [np.nan], ["1"], [1j], [None], [[1], [1, 2]], [2**70]], ids=str)
def test_conversions_that_would_harm_them_are_refused(pass_int8, value):
    assert "input 'int8'" in str(refusal(pass_int8, value))


def test_contiguous_inputs_are_not_copied_nor_static_outputs_made_twice():
    x = random(512, 1024)
    model = tenon.compile(make_model([node("Relu", ["x"], ["y"])], {"x": x}, ["y"]))
    tracemalloc.start()
    y = model(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(y, np.maximum(x, 0))
    assert y.nbytes <= peak < 1.1 * y.nbytes


def test_outputs_sized_at_run_time_are_right_whether_or_not_their_size_was_foreseen():
    nodes = [node("NonZero", ["x"], ["found"]), node("Concat", ["x", "x"], ["twice"], axis=0)]
    model = tenon.compile(make_model(nodes, {"x": (np.float32, ["n"])}, ["found", "twice"]))
    for values in ([1, 0, 2], [0, 3, 4], [0, 0, 5], [1, 2, 3, 4], [], [0], [6, 7]):
        x = np.array(values, np.float32)
        found, twice = model(x)
        np.testing.assert_array_equal(found, np.nonzero(x), strict=True)
        np.testing.assert_array_equal(twice, np.tile(x, 2), strict=True)


def test_outputs_of_a_foreseen_size_are_not_copied(negate, monkeypatch):
    monkeypatch.delattr(tenon._runtime.program, "copy_from")
    for count in (7, 2, 9):
        np.testing.assert_array_equal(negate(random(count, 3)), -random(count, 3))


@pytest.fixture(scope="module")
def product():
    weight = random(256, 256)
    model = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": (np.float32, ["n", 256])}, ["y"], {"w": weight})
    return tenon.compile(model, threads=2), weight


def test_threads_share_a_model(product):
    model, weight = product
    inputs = [random(1 + index % 37, 256, seed=index) for index in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(model, inputs), strict=True):
            assert_close(y, x @ weight)


def test_the_gil_is_released_during_a_run(product, without_preemption):
    model, _ = product
    x = random(512, 256)
    wake, woke = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: wake.wait() and woke.set())
    other.start()
    wake.set()
    for _ in range(10_000):
        if woke.is_set():
            break
        model(x)
    assert woke.is_set()
    other.join()


def test_the_gil_is_released_while_compiling(without_preemption):
    source = tenon.convert(make_model([node("Neg", ["x"], ["y"])], {"x": (np.float32, ["n", 3])}, ["y"]))
    wake, woke = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: wake.wait() and woke.set())
    other.start()
    wake.set()
    assert any(tenon.compile(source) and woke.is_set() for _ in range(100))
    other.join()


@pytest.fixture
def without_preemption():
    """Another thread now runs only when this one gives up the GIL."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    yield
    sys.setswitchinterval(interval)


def test_a_model_that_is_dropped_is_unmapped(negate, tmp_path):
    negate.save(tmp_path / "dropped.so")
    model = tenon.load(tmp_path / "dropped.so", mapped=True)
    y = model(A)
    assert "dropped.so" in Path("/proc/self/maps").read_text()
    del model
    gc.collect()
    assert "dropped.so" not in Path("/proc/self/maps").read_text()
    np.testing.assert_array_equal(y, -A)


def test_errors_cross_processes(negate):
    error = refusal(negate, np.zeros(7))
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.code, copy.help, str(copy)) == (error.code, error.help, str(error))
