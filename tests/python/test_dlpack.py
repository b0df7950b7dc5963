"""Tensors that other libraries lend through DLPack, and arrays lent to them. NumPy plays the other library."""

import gc
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import pytest

import tenon
from support import make_model, node, random, refusal
from tenon._binding.dlpack import CUDA, CUDA_HOST, HOST, OPENCL, Buffer, Device, borrow, device_of

X = random(4, 3)


class Lender:
    """Has DLPack and no other way to its elements."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OldLender(Lender):
    """From before DLPack had versions."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


@pytest.fixture(scope="module")
def model():
    nodes = [node("Neg", ["x"], ["y"]), node("Identity", ["narrow"], ["same"])]
    inputs = {"x": (np.float32, ["n", 3]), "narrow": (ml_dtypes.bfloat16, ["m", 3])}
    return tenon.compile(make_model(nodes, inputs, ["y", "same"]))


@pytest.mark.parametrize("lender", [Lender, OldLender])
@pytest.mark.parametrize("x", [X, X[::-1], X[1::2], np.asfortranarray(X), X[:0], X.astype(np.float64)])
def test_any_layout_is_taken(model, lender, x):
    narrow = X.astype(ml_dtypes.bfloat16)[::-2]
    y, same = model(lender(x), lender(tenon.to_dlpack(narrow)))
    np.testing.assert_array_equal(y, -x.astype(np.float32), strict=True)
    assert (same.dtype, same.tobytes()) == (narrow.dtype, narrow.tobytes())


def test_dense_tensors_are_not_copied(model):
    x = random(100_000, 3)
    tensors = Lender(x), Lender(tenon.to_dlpack(x.astype(ml_dtypes.bfloat16)))
    tracemalloc.start()
    outputs = model(*tensors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * sum(output.nbytes for output in outputs)
    assert np.shares_memory(np.from_dlpack(tenon.to_dlpack(outputs[0])), outputs[0])


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint16, np.int64, np.float16, np.float64])
def test_types_are_those_that_numpy_means(dtype):
    for array in (np.array(1, dtype), np.arange(6).astype(dtype).reshape(2, 3).T):
        assert borrow(array).dtype == array.dtype.name
        np.testing.assert_array_equal(np.from_dlpack(tenon.to_dlpack(array)), array, strict=True)


def test_memory_lasts_as_long_as_a_borrower_and_no_longer():
    array = X.copy()
    owner = weakref.ref(array)
    borrowed, unused = np.from_dlpack(borrow(tenon.to_dlpack(array))), tenon.to_dlpack(array).__dlpack__()
    del array
    gc.collect()
    np.testing.assert_array_equal(borrowed, X)
    del borrowed, unused
    assert owner() is None


def test_read_only_memory_stays_so_and_a_copy_is_made_on_request():
    frozen = np.frombuffer(X.tobytes(), np.float32)
    assert not np.from_dlpack(borrow(frozen)).flags.writeable
    assert not np.shares_memory(np.from_dlpack(tenon.to_dlpack(X), copy=True), X)


@pytest.mark.parametrize("device", [Device(CUDA, 1), Device(OPENCL, 0)], ids=str)
def test_a_device_is_reported_and_its_memory_never_read(model, device):
    elsewhere = Lender(Buffer(None, 0x1000, device, "float32", (4, 3), offset=64))
    buffer = borrow(elsewhere)
    assert (device_of(elsewhere), device_of([1.0])) == (device, HOST)
    assert (buffer.device, buffer.data, buffer.offset, buffer.strides) == (device, 0x1000, 64, None)
    error = refusal(model, elsewhere, X)
    assert f"input 'x' is on {device}" in error.message
    assert "cpu()" in error.help


def test_pinned_memory_is_the_hosts(model):
    pinned = Buffer(X, X.ctypes.data, Device(CUDA_HOST, 0), "float32", X.shape)
    np.testing.assert_array_equal(model(pinned, X)[0], -X)


def test_a_lender_that_refuses_is_quoted_unless_it_converts_itself(model):
    refuser = Lender(X.astype(">f4"))
    assert "byte order" in refusal(model, refuser, X).message
    refuser.__array__ = lambda dtype=None, copy=None: X
    np.testing.assert_array_equal(model(refuser, X)[0], -X)


@pytest.mark.parametrize("array", [np.array(["a"], object), np.zeros(2, ml_dtypes.int4), X.astype(">f4")])
def test_what_dlpack_cannot_describe_is_not_lent(array):
    with pytest.raises(BufferError):
        tenon.to_dlpack(array)
