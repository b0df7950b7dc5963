"""PyTorch's tensors as a model's inputs, and its outputs as tensors."""

import ml_dtypes
import numpy as np
import pytest

import tenon
from support import make_model, node, refusal
from tenon._binding.array import convert

pytestmark = pytest.mark.frameworks

NARROW = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


@pytest.mark.parametrize("name", ["bool", "uint8", "int64", "float16", "float32", *NARROW])
def test_memory_is_shared_both_ways(torch, name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    tensor = torch.tensor([[1, 2], [4, 8]]).to(getattr(torch, name))
    array = convert(tensor, dtype, "x")
    back = torch.from_dlpack(tenon.to_dlpack(array))
    assert (array.dtype, array.astype(np.float32).tolist()) == (dtype, tensor.float().tolist())
    assert (array.ctypes.data, back.data_ptr(), back.dtype) == (tensor.data_ptr(), tensor.data_ptr(), tensor.dtype)


def test_every_kind_of_dense_tensor_gives_its_values(torch):
    model = tenon.compile(make_model([node("Neg", ["x"], ["y"])], {"x": (np.float32, ["n", 3])}, ["y"]))
    x = torch.arange(9.0).reshape(3, 3)
    negated_lazily = torch.complex(x, x).conj().imag
    for tensor in (x, x.T, x[1:], x[:0], x[0].expand(5, 3), torch.nn.Parameter(x) * 2, x.bfloat16().T, negated_lazily):
        assert torch.equal(torch.from_dlpack(model(tensor)), -tensor.float())
    for tensor in (x.to_sparse(), x.to("meta"), x.to(torch.complex64)):
        assert "input 'x'" in refusal(model, tensor).message
