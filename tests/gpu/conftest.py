import gc

import pytest

from gpu.devices import Cuda, CudaDouble, Device, IdleDouble, Modest, Oclgrind, PtxDouble, has_real_cuda


@pytest.fixture
def opencl(tmp_path):
    return Device(tmp_path)


@pytest.fixture
def oclgrind(tmp_path):
    return Oclgrind(tmp_path)


@pytest.fixture
def modest(tmp_path):
    return Modest(tmp_path)


@pytest.fixture
def cuda(tmp_path):
    gc.collect()  # earlier tests' models give their memory back
    return (Cuda if has_real_cuda() else CudaDouble)(tmp_path)


@pytest.fixture
def double(cuda):
    if has_real_cuda():
        pytest.skip("a process cannot have both the real driver and its double")
    return cuda


@pytest.fixture
def ptx(double):
    return PtxDouble(double.folder)


@pytest.fixture
def idle(double):
    return IdleDouble(double.folder)


@pytest.fixture(params=["opencl", "cuda"])
def gpu(request):
    return request.getfixturevalue(request.param)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that run on CUDA, for a machine that has a GPU and no OpenCL."""
    for item in items:
        if "cuda" in getattr(item, "fixturenames", ()) or (
            hasattr(item, "callspec") and item.callspec.params.get("gpu") == "cuda"
        ):
            item.add_marker("cuda")
