"""Full-size models on a GPU. Without one, CUDA's are only compiled: the double of its driver is far too slow."""

import pytest

import tenon
from common import FAMILIES, ZOO, exported
from gpu.binaries import kernels_of, spills_of
from gpu.devices import has_real_cuda, need_toolkit
from schedule.harness import read_steps
from support import check_model
from workload import example_feeds

pytestmark = [pytest.mark.gpu, pytest.mark.slow]


@pytest.mark.parametrize("target", ["opencl", "cuda"])
@pytest.mark.parametrize("name", ZOO)
def test_zoo(name, target):
    if target == "cuda" and not has_real_cuda():
        pytest.skip("there is no GPU")
    path = exported(name)
    check_model(path, example_feeds(path), opt_levels=(3,), targets=(target,))


def compile_without_spills(name, architecture, path, **options):
    need_toolkit()
    tenon.compile_to_file(exported(name), path, target=f"cuda -arch={architecture}", **options)
    spills, _ = spills_of(path, architecture)
    assert len(spills) == len(kernels_of(path)) > 0
    assert not any(spills.values())


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", ZOO + FAMILIES)
def test_compiles_without_spills(name, architecture, tmp_path):
    compile_without_spills(name, architecture, tmp_path / "model.so")
    (tmp_path / "model.so").unlink()


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2", "bert_base", "vit_b16"])
def test_float16_matmuls_use_tensor_cores(name, architecture, tmp_path):
    path = tmp_path / "model.so"
    compile_without_spills(name, architecture, path, precision="float16")
    tiled = [algorithm for _, algorithm in read_steps(path) if "tile" in algorithm]
    assert tiled and all("tensor cores in float16" in algorithm for algorithm in tiled)
    assert any("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32" in kernel.ptx for kernel in kernels_of(path))
    path.unlink()
