"""What a GPU's model says when it cannot run. It never runs on the CPU instead."""

import subprocess

import numpy as np
import pytest

import tenon
from gpu.binaries import TOOLKIT
from gpu.devices import has_real_cuda
from support import assert_close, make_model, node, parse_model, random, refusal

pytestmark = pytest.mark.gpu
EXP = parse_model("g (float[n] x) => (y) { y = Exp(x) }")


def test_no_cuda_driver(cuda, tenon_command, tmp_path):
    if has_real_cuda():
        pytest.skip("there is a driver")
    cuda.build(EXP)
    assert "error[no-driver]" in (text := cuda.complaint(tenon_command)) and "install NVIDIA's driver" in text
    # The toolkit's stub has the names of all the real functions, so this also shows that each exists.
    (tmp_path / "libcuda.so.1").symlink_to(TOOLKIT / "lib64" / "stubs" / "libcuda.so")
    assert "the toolkit's stub" in cuda.complaint(tenon_command, LD_LIBRARY_PATH=str(tmp_path))


@pytest.mark.parametrize(
    ("settings", "code", "words"),
    [
        ({"devices": 0}, "no-device", "has no such device"),
        (
            {"architecture": 86},
            "unsupported-device",
            "Double 0 is too old: it is sm_86, and the model was compiled for sm_90",
        ),
        ({"version": 11040}, "old-driver", "the driver supports 11.4 at most"),
    ],
)
def test_an_unsuitable_cuda_machine(double, settings, code, words):
    model = double.compile(EXP)
    for name, value in settings.items():
        setattr(double.settings, name, value)
    error = refusal(model, random(3))
    assert error.code == code and words in error.message and error.help


def test_a_busy_or_small_device_leaves_the_model_usable_on_another(double):
    model = double.compile(make_model([node("Add", ["x", "w"], ["y"])], {"x": random(300)}, ["y"], {"w": random(300)}))
    double.settings.busy_device = 0
    error = refusal(model, random(300))
    assert error.code == "busy-device" and "Double 0 is busy" in error.message
    double.settings.memory = 1000
    error = refusal(model.on_device, 1)
    assert (
        error.code == "out-of-device-memory"
        and "too small: the model needs 1200 bytes for its weights" in error.message
    )
    double.settings.memory = 1 << 30
    assert_close(model.on_device(1)(random(300)), 2 * random(300))


def test_plain_cuda_means_this_machines_gpu(double):
    double.settings.architecture = 89
    tenon.compile_to_file(EXP, double.path, target="cuda")
    assert b".target sm_89" in double.path.read_bytes()


def test_device_memory_runs_out_and_the_model_goes_on(double):
    model = double.compile(EXP)
    double.settings.memory = double.counts.held + 6000
    error = refusal(model, random(1000))
    assert error.code == "out-of-device-memory" and "cannot allocate 4000 more bytes" in error.message
    assert_close(model(random(100)), np.exp(random(100)))


def test_no_such_device(gpu):
    error = refusal(gpu.compile(EXP).on_device, 99)
    assert error.code == "no-device" and "number 99" in error.message


def test_no_opencl_platform(opencl, tenon_command, tmp_path):
    opencl.build(EXP)
    (tmp_path / "none").mkdir()
    assert "error[no-device]" in opencl.complaint(tenon_command, OCL_ICD_VENDORS=str(tmp_path / "none"))


def test_a_cpus_model_has_no_device():
    error = refusal(tenon.compile, EXP, device=0)
    assert error.code == "invalid-argument" and "compiled for the CPU" in error.message


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("cuda -arch=sm_35", "sm_90"),
        ("cuda -mcpu=x", "option of the cuda"),
        ("opencl -arch=sm_90", "option of the opencl"),
        ("cdua", '"cuda"'),
    ],
)
def test_a_wrong_target(target, words):
    error = refusal(tenon.compile, EXP, target=target)
    assert error.code == "unknown-target" and words in str(error)


def test_no_toolkit(monkeypatch):
    monkeypatch.setenv("TENON_NVRTC", "/nonexistent/libnvrtc.so")
    error = refusal(tenon.compile, EXP, target="cuda -arch=sm_90")
    assert error.code == "missing-compiler" and "CUDA toolkit" in error.help


def test_an_artifact_needs_only_libc_and_the_driver(cuda):
    cuda.build(EXP)
    needed = subprocess.run(["readelf", "-d", cuda.path], capture_output=True, text=True, check=True).stdout
    assert {line.split("[")[1].split(".")[0] for line in needed.splitlines() if "NEEDED" in line} <= {
        "libc",
        "libm",
        "libdl",
        "libpthread",
    }


def test_indices_beyond_32_bits(gpu):
    """The tensor is never stored, so only its positions are large."""
    source = parse_model("""g (float[1] x, int64[3] places) => (y) {
        shape = Constant <value_ints = [3, 2000000000]> ()
        rows = Constant <value = float[3, 1] {1, 2, 3}> ()
        scaled = Mul(rows, x)
        wide = Expand(scaled, shape)
        flat = Constant <value_ints = [-1]> ()
        all = Reshape(wide, flat)
        y = Gather(all, places)
    }""")
    assert gpu.compile(source)(np.float32([2]), np.array([0, 3999999999, 5999999999])).tolist() == [2, 4, 6]
