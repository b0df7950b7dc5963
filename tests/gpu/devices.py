"""The devices that the GPU tests run on: OpenCL, Oclgrind, and CUDA, through a real driver or else a double of it."""

import ctypes
import hashlib
import os
import pickle
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import onnx
import pytest

import tenon
from gpu.binaries import TOOLKIT, modules_of
from gpu.ptx import translate
from schedule.harness import read_steps
from support import TOLERANCE, assert_close, reference
from tenon._binding.library import Handle, c, call
from tenon._frontends.dispatch import make_job
from tenon._tools.examples import Examples

HERE = Path(__file__).parent
BUILD = Path(os.environ["TENON_BUILD_DIR"])
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
RECORD = re.compile(r"^([0-9a-f]{16}) .*# (\S+)$", re.MULTILINE)


def need_toolkit():
    if not TOOLKIT:
        pytest.skip("the CUDA toolkit is not installed")


@cache
def has_real_cuda():
    """Asked in another process, since this one may be about to load the double."""
    probe = "import ctypes; exit(ctypes.CDLL('libcuda.so.1').cuInit(0) != 0)"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True, check=False).returncode == 0


def build_library(name, sources, *flags):
    """`sources` are texts of C. The library is kept for the next run."""
    key = hashlib.sha256(
        repr((sources, flags, [header.read_text() for header in sorted(HERE.glob("*.h"))])).encode()
    ).hexdigest()[:16]
    path = BUILD / "gpu-tests" / key / name
    if not path.exists():
        scratch = path.parent / str(os.getpid())
        scratch.mkdir(parents=True, exist_ok=True)
        for number, source in enumerate(sources):
            (scratch / f"{number}.c").write_text(source)
        files = sorted(scratch.glob("*.c"))
        subprocess.run(["gcc", "-shared", "-fPIC", "-O1", *files, *flags, "-lm", "-o", scratch / name], check=True)
        (scratch / name).rename(path)
        shutil.rmtree(scratch)
    return path


def write_choices(model, feeds, path, choices, heading):
    """Tuning records that give each layer in `choices` a method and a tile, such as "blocks 64x64"."""
    job = make_job(model, target="opencl")
    arguments = job.source, job.options, Examples(job.source, job.options, feeds), 1, 0.0, bytes(path)
    call(c.tuner_step, Handle(c.tuner_create, c.tuner_free, *arguments, borrowed=job))  # only lists the kernels
    text = RECORD.sub(lambda match: f"{match[1]} {choices.get(match[2], 'untuned -')}", path.read_text())
    path.write_text(re.sub(r"^target .*$", f"target {heading}", text, flags=re.MULTILINE))


class Device:
    target = name = "opencl"

    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "model.so"

    def build(self, model, *options):
        """Writes the artifact to `path`, and its kernels' source beside it."""
        source = model if isinstance(model, Path) else self.folder / "model.onnx"
        if source is not model:
            onnx.save(model, source)
        shutil.rmtree(self.folder / "c", ignore_errors=True)
        command = [BUILD / "tenon", "compile", source, "-o", self.path, "--target", self.target]
        done = subprocess.run(
            [*command, "--keep-c", self.folder / "c", *options], capture_output=True, text=True, check=False
        )
        assert not done.returncode and not done.stderr, done.stderr

    def compile(self, model, *options):
        self.build(model, *options)
        return tenon.load(self.path)

    def run(self, feeds):
        model = tenon.load(self.path)
        return [model.run(feed) for feed in feeds]

    def environment(self):
        return {}

    def complaint(self, command, **variables):
        """What the command says as it fails to run the artifact."""
        environment = os.environ | self.environment() | variables
        done = subprocess.run(
            [command, "bench", self.path], capture_output=True, text=True, env=environment, check=False
        )
        assert done.returncode == 1
        return done.stderr

    def build_suite(self, suite, precision="float32", level=3):
        options = ["--precision", precision, f"-O{level}"]
        if choices := getattr(suite, "choices", None):
            records = self.folder / "model.tuning"
            records.unlink(missing_ok=True)
            write_choices(suite.model(), suite.feeds()[0], records, choices, f"{self.name} {precision} -O{level}")
            options += ["--tuning", records]
        self.build(suite.model(), *options)
        steps = read_steps(self.path)
        for name, pattern in suite.algorithms.items() if level else ():
            chosen = [algorithm for layers, algorithm in steps if name in layers.split(", ")]
            assert any(re.search(pattern, algorithm) for algorithm in chosen), f"'{name}' took {chosen}, not {pattern}"

    def check(self, suite, oracle=None, tolerance=TOLERANCE, **options):
        """`oracle` maps inputs to outputs in place of ONNX Runtime."""
        self.build_suite(suite, **options)
        for run, (feed, actual) in enumerate(zip(suite.feeds(), self.run(suite.feeds()), strict=True)):
            expected = oracle(feed) if oracle else reference(suite.model(), feed).values()
            for name, wanted in zip(actual, expected, strict=True):
                assert_close(actual[name], wanted, tolerance, f"'{name}' in run {run}")


class Elsewhere(Device):
    """An OpenCL device that only another process, with its own environment, can have."""

    device_name = ""

    def run(self, feeds):
        script = (
            "import pickle, sys, tenon; model = tenon.load(sys.argv[1]); assert sys.argv[2] in model.device_name;"
            "pickle.dump([model.run(feed) for feed in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)"
        )
        command, environment = (
            [sys.executable, "-c", script, self.path, self.device_name],
            os.environ | self.environment(),
        )
        done = subprocess.run(command, input=pickle.dumps(feeds), capture_output=True, env=environment, check=False)
        assert not done.returncode and not done.stderr, done.stderr.decode()
        return pickle.loads(done.stdout)


class Oclgrind(Elsewhere):
    """It reports races, accesses out of range, and barriers that some threads miss."""

    device_name = "Oclgrind"

    def environment(self):
        checks = {f"OCLGRIND_{name}": "1" for name in ("DATA_RACES", "UNIFORM_WRITES", "CHECK_API", "NUM_THREADS")}
        return {**checks, "OCL_ICD_VENDORS": str(OCLGRIND), "OCLGRIND_MAX_ERRORS": "3"}


class Modest(Elsewhere):
    """See opencl_modest.c."""

    def environment(self):
        source = (HERE / "opencl_modest.c").read_text()
        wanted = set(re.findall(r"\bcl[A-Z]\w+", (HERE.parents[1] / "src/runtime/device/opencl.c").read_text()))
        words = ", ".join(f"w{i}" for i in range(9))
        head, function = words.replace("w", "long w"), f"long (*)({', '.join(['long'] * 9)})"
        passed_on = "void *real_function(const char *);" + "".join(
            f'long {name}({head}) {{ return (({function})real_function("{name}"))({words}); }}'
            for name in sorted(wanted)
            if name not in source
        )
        real = subprocess.run(["gcc", "-print-file-name=libOpenCL.so.1"], capture_output=True, text=True, check=True)
        library = build_library("libOpenCL.so.1", [source, passed_on])
        return {"LD_LIBRARY_PATH": str(library.parent), "MODEST_REAL_LIBRARY": real.stdout.strip()}


class Cuda(Device):
    """With no GPU, the code is for the H100 that the double claims to be."""

    def __init__(self, folder):
        super().__init__(folder)
        need_toolkit()
        self.target = "cuda" if has_real_cuda() else "cuda -arch=sm_90"
        self.name = "cuda sm_90"
        if has_real_cuda():
            self.build(
                onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g (float x) => (y) { y = Exp(x) }')
            )
            self.name = re.search(rb"cuda sm_\d+", self.path.read_bytes())[0].decode()


class Settings(ctypes.Structure):
    _fields_ = [("kernels", ctypes.c_char_p)] + [
        (name, ctypes.c_long) for name in ("devices", "architecture", "version", "memory", "busy_device")
    ]


class Counts(ctypes.Structure):
    names = (
        "launches",
        "graphs",
        "replays",
        "uploaded",
        "downloaded",
        "held",
        "waits",
        "ptx_loads",
        "device",
        "stream",
        "allocations",
        "device_waits",
        "updates",
    )
    _fields_ = [(name, ctypes.c_long) for name in names]


@cache
def load_double():
    """From now on, this is what the process finds under the driver's name."""
    flags = [f"-I{TOOLKIT}/include", "-Wl,-soname,libcuda.so.1", "-Wall", "-Werror"]
    return ctypes.CDLL(str(build_library("libcuda.so.1", [(HERE / "cuda_double.c").read_text()], *flags)))


class CudaDouble(Cuda):
    def __init__(self, folder):
        super().__init__(folder)
        self.driver = load_double()
        self.settings = Settings.in_dll(self.driver, "double_settings")
        self.counts = Counts.in_dll(self.driver, "double_counts")
        self.settings.devices, self.settings.architecture = 2, 90
        self.settings.version, self.settings.memory, self.settings.busy_device = 99000, 1 << 30, -1

    def build(self, model, *options):
        super().build(model, *options)
        self.build_kernels()

    def build_kernels(self):
        sources, flags = self.kernel_sources()
        flags = ["-w", "-ffp-contract=off", "-fno-strict-aliasing", *flags, self.driver._name]
        self.settings.kernels = self.kernels = bytes(build_library("kernels.so", sources or [""], *flags))

    def kernel_sources(self):
        """As C, with the flags that they need."""
        sources = [path.read_text().replace('extern "C"', "") for path in sorted(self.folder.glob("c/*.cu"))]
        checks = ["-fsanitize=alignment,bounds,signed-integer-overflow", "-fsanitize-undefined-trap-on-error"]
        return sources, ["-include", str(HERE / "cuda_on_cpu.h"), *checks]

    def changes(self, action):
        """The counts that `action` changes, and by how much."""
        before = {name: getattr(self.counts, name) for name in self.counts.names}
        action()
        return {name: change for name, value in before.items() if (change := getattr(self.counts, name) - value)}


class IdleDouble(CudaDouble):
    """It runs no kernel, so it can take a model of any size, and tell what that asks of the driver."""

    def __init__(self, folder):
        super().__init__(folder)
        self.settings.kernels, self.settings.memory = None, 8 << 30

    build = Device.build


class PtxDouble(CudaDouble):
    """Its kernels come from the artifact's PTX. They are long, and run only briefly, so they are not optimised."""

    def kernel_sources(self):
        return [translate(module) for module in modules_of(self.path)], ["-O0", "-include", str(HERE / "ptx_on_cpu.h")]
