"""Which NVRTC compiles a model."""

import os
import subprocess

import onnx
import pytest

from gpu.binaries import TOOLKIT
from gpu.devices import build_library, need_toolkit
from support import parse_model

pytestmark = pytest.mark.gpu
# It says who it is by failing.
NVRTC_12 = """#include <string.h>
int nvrtcVersion(int *major, int *minor) { *major = 12, *minor = 8; return 0; }
int nvrtcCreateProgram(void **program) { *program = program; return 0; }
int nvrtcCompileProgram(void) { return 6; }
int nvrtcGetProgramLogSize(void *program, size_t *size) { *size = 20; return 0; }
int nvrtcGetProgramLog(void *program, char *log) { strcpy(log, "the package's"); return 0; }
""" + "".join(
    f"int nvrtc{name}(void) {{ return 0; }}"
    for name in ("GetPTXSize", "GetPTX", "GetCUBINSize", "GetCUBIN", "DestroyProgram")
)


@pytest.mark.parametrize(("driver", "takes_package"), [(12040, True), (99000, False), (10020, False)])
def test_it_is_the_newest_that_the_driver_runs(tenon_command, tmp_path, driver, takes_package):
    need_toolkit()
    if any(TOOLKIT.glob("lib64/libnvrtc.so.12")):
        pytest.skip("the toolkit has the package's version")
    (folder := tmp_path / "nvidia" / "cuda_nvrtc" / "lib").mkdir(parents=True)
    (folder / "libnvrtc.so.12").symlink_to(build_library("libnvrtc.so.12", [NVRTC_12]))
    library = build_library(
        "libcuda.so.1", [f"int cuDriverGetVersion(int *version) {{ *version = {driver}; return 0; }}"]
    )
    onnx.save(parse_model("g (float[n] x) => (y) { y = Exp(x) }"), tmp_path / "model.onnx")
    done = subprocess.run(
        [
            tenon_command,
            "compile",
            tmp_path / "model.onnx",
            "-o",
            tmp_path / "model.so",
            "--target",
            "cuda -arch=sm_90",
        ],
        env=os.environ
        | {"TENON_NVIDIA_PACKAGES": f"/nowhere:{tmp_path / 'nvidia'}", "LD_LIBRARY_PATH": str(library.parent)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "the package's" in done.stderr) == (int(takes_package), takes_package)
