"""Full-size models on a GPU. Without one, CUDA's are only compiled: the double of its driver is far too slow."""

import pytest

from common import FAMILIES, ZOO, exported
from gpu.binaries import kernels_of, occupancy, usage_of
from gpu.devices import Device, has_real_cuda, need_toolkit
from schedule.harness import read_steps
from support import check_model
from workload import example_feeds

pytestmark = [pytest.mark.gpu, pytest.mark.slow]
DYNAMIC_ZOO = tuple(f"{name}.dynamic" for name in ZOO)


@pytest.mark.parametrize("target", ["opencl", "cuda"])
@pytest.mark.parametrize("name", ZOO)
def test_zoo(name, target):
    if target == "cuda" and not has_real_cuda():
        pytest.skip("there is no GPU")
    path = exported(name)
    check_model(path, example_feeds(path), opt_levels=(3,), targets=(target,))


def check_resources(name, architecture, folder, *options):
    """No kernel spills, and a multiprocessor holds the blocks that the cost model counted on."""
    need_toolkit()
    device = Device(folder)
    device.target = f"cuda -arch={architecture}"
    device.build(exported(name), *options)
    kernels, usages = kernels_of(device.path), usage_of(device.path, architecture)
    steps = read_steps(device.path)
    device.path.unlink()
    assert len(usages) == len(kernels) > 0
    for kernel in kernels:
        assert not usages[kernel.name].spilled_bytes, kernel.name
        assert occupancy(kernel, usages[kernel.name], architecture) >= kernel.residents, kernel.name
    return kernels, [algorithm for _, algorithm in steps]


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", ZOO + DYNAMIC_ZOO + FAMILIES)
def test_resources(name, architecture, tmp_path):
    check_resources(name, architecture, tmp_path)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", ZOO + DYNAMIC_ZOO)
def test_float16_matmuls_use_tensor_cores(name, architecture, tmp_path):
    kernels, algorithms = check_resources(name, architecture, tmp_path, "--precision", "float16")
    tiled = [algorithm for algorithm in algorithms if "tile" in algorithm]
    assert tiled and all("tensor cores in float16" in algorithm for algorithm in tiled)
    assert any("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32" in kernel.ptx for kernel in kernels)
