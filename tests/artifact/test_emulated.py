"""Other CPUs under QEMU: older x86-64 ones, and AArch64 with each way to multiply bytes."""

import fcntl
import importlib
import inspect
import re
from dataclasses import dataclass
from pathlib import Path

import onnx
import pytest

import tenon
from artifact import harness, samples
from artifact.harness import ARM, ARM_CLANG, ARM_GCC, BUILD, ROOT, RUNNER, arm_cpu, call
from support import TOLERANCE, assert_close, reference, refusal

pytestmark = pytest.mark.cross

ARM_BUILD = BUILD.with_name(BUILD.name + "-aarch64")


@pytest.fixture(scope="session")
def arm_runner():
    """Builds all of Tenon for AArch64, and the runner with that runtime."""
    ARM_BUILD.mkdir(exist_ok=True)
    with (ARM_BUILD / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        options = ["--toolchain", ROOT / "cmake/aarch64-linux-gnu.cmake", "-DTENON_WERROR=ON", "-DTENON_TESTS=OFF"]
        call("cmake", "-S", ROOT, "-B", ARM_BUILD, *options)
        call("cmake", "--build", ARM_BUILD, "--parallel", 2)
        library = ARM_BUILD / "libtenon_runtime.a"
        call(*ARM_GCC, "-I", ROOT / "include", RUNNER, library, "-lm", "-o", ARM_BUILD / "runner.new")
        return (ARM_BUILD / "runner.new").rename(ARM_BUILD / "runner")


def test_each_x86_cpu_takes_its_own_variant_or_is_refused(tmp_path):
    cases, runner = samples.founding(), tmp_path / "runner"
    call("gcc", "-I", ROOT / "include", RUNNER, BUILD / "libtenon_runtime.a", "-lm", "-o", runner)
    tenon.compile_to_file(cases.model(), tmp_path / "all.so", target="llvm -mcpu=all")
    for cpu, variant, lanes in ("qemu64", "portable", 4), ("Haswell", "avx2", 8):
        done = harness.check(["qemu-x86_64", "-cpu", cpu, runner], tmp_path / "all.so", cases.model(), cases.feeds())
        widths = [int(width) for _, algorithm in done.steps for width in re.findall(r"tile \d+x(\d+)", algorithm)]
        assert (done.variant, max(widths) <= 4 * lanes) == (variant, True)
    tenon.compile_to_file(cases.model(), tmp_path / "new.so", target="llvm -mcpu=x86-64-v3,x86-64-v4")
    refused = harness.start(["qemu-x86_64", "-cpu", "qemu64", runner], tmp_path / "new.so", {})
    assert re.match(rb"error\[unsupported-cpu\]: .* needs AVX2, which this CPU lacks", refused.stderr)


def test_emitted_code_chooses_among_x86_cpus(tmp_path):
    cases, folder = samples.static(), tmp_path / "out"
    (feed,), signature = cases.feeds(), tenon.check(cases.model())
    tenon.emit_c(cases.model(), folder, target="llvm -mcpu=x86-64-v3,x86-64-v4")
    (tmp_path / "main.c").write_text(harness.heapless_source("model", signature))
    call("gcc", "-O2", "-fno-builtin", "-Iout", "main.c", *harness.sources_in(folder), "-lm", cwd=tmp_path)
    old, new = (["qemu-x86_64", "-cpu", cpu, tmp_path / "a.out"] for cpu in ("qemu64", "Haswell"))
    assert harness.start_heapless(old, feed, tmp_path).stderr == b"unsupported-cpu "
    outputs, _ = harness.run_heapless(new, feed, signature.outputs, tmp_path)
    for name, expected in reference(cases.model(), feed).items():
        assert_close(outputs[name], expected, label=name)


@pytest.mark.parametrize("compiler", ["aarch64-linux-gnu-gcc", "clang"])
def test_one_artifact_serves_every_arm_cpu(compiler, arm_runner, tmp_path):
    cases, path = samples.founding(), tmp_path / "model.so"
    tenon.compile_to_file(cases.model(), path, target=f"{ARM} -mcpu=all", cc=compiler)
    instructions = set(call("aarch64-linux-gnu-objdump", "-d", path).split())
    assert {"fmla", "smull", "sdot", "usdot"} <= instructions
    for cpu in "cortex-a53", "cortex-a76", "max":
        assert harness.check([*arm_cpu(cpu), arm_runner], path, cases.model(), cases.feeds()).variant == "neon"
    assert "compiled for AArch64, and this CPU is x86-64" in str(refusal(tenon.load, path))


def test_only_integer_products_need_the_dot_product_extension(arm_runner, tmp_path):
    old, floats = [*arm_cpu("cortex-a53"), arm_runner], samples.small_cnn()
    tenon.compile_to_file(floats.model(), tmp_path / "floats.so", target=f"{ARM} -mcpu=cortex-a76")
    harness.check(old, tmp_path / "floats.so", floats.model(), floats.feeds())
    tenon.compile_to_file(samples.founding().model(), tmp_path / "bytes.so", target=f"{ARM} -mattr=+dotprod")
    assert b"needs the dot-product extension" in harness.start(old, tmp_path / "bytes.so", {}).stderr


def test_a_wrong_or_missing_cross_compiler_is_named(tmp_path, monkeypatch):
    model, path = samples.small_cnn().model(), tmp_path / "model.so"
    assert "made code for x86-64, and the target is AArch64" in str(
        refusal(tenon.compile_to_file, model, path, target=ARM, cc="gcc")
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install gcc-aarch64-linux-gnu" in str(refusal(tenon.compile_to_file, model, path, target=ARM))
    assert not path.exists()


@pytest.mark.parametrize("compiler", [pytest.param(ARM_GCC, marks=pytest.mark.sample), ARM_CLANG], ids=["gcc", "clang"])
def test_emitted_code_runs_on_arm(compiler, tmp_path):
    cases = samples.founding()
    tenon.emit_c(cases.model(), tmp_path / "out", target=f"{ARM} -mcpu=all")
    runner = harness.build_runner(compiler, tmp_path / "out", ["model"])
    for cpu in "cortex-a53", "cortex-a76", "max":
        harness.check([*arm_cpu(cpu), runner], "model", cases.model(), cases.feeds())


def test_tenon_on_arm_makes_the_same_bytes_and_runs_them(arm_runner, tmp_path):
    cases, command = samples.founding(), [*arm_cpu("cortex-a76"), ARM_BUILD / "tenon"]
    onnx.save(cases.model(), tmp_path / "model.onnx")
    data = tmp_path / "test_data_set_0"
    data.mkdir()
    feed = cases.feeds()[0]
    for role, arrays in ("input", feed), ("output", reference(cases.model(), feed)):
        for i, array in enumerate(arrays.values()):
            onnx.save_tensor(onnx.numpy_helper.from_array(array), data / f"{role}_{i}.pb")
    assert "1 passed" in call(*command, "test", tmp_path, "--cc", *ARM_GCC)
    call(*command, "compile", "model.onnx", "-o", "there.so", "--target", "llvm", "--cc", *ARM_GCC, cwd=tmp_path)
    tenon.compile_to_file(tmp_path / "model.onnx", tmp_path / "here.so", target=ARM)
    assert (tmp_path / "here.so").read_bytes() == (tmp_path / "there.so").read_bytes()


@dataclass
class Emulated:
    """Stands in for the Machine of tests/schedule, and for the models that it loads."""

    target: str
    command: list
    compiler: str
    folder: Path
    ports: tuple = ()

    def compile(self, suite, **options):
        self.ports = tenon.check(suite.model()).outputs
        tenon.compile_to_file(suite.model(), self.folder / "model.so", target=self.target, cc=self.compiler, **options)
        return self.folder / "model.so"

    def run(self, feed):
        return harness.run(self.command, self.folder / "model.so", feed, self.ports, threads=2).outputs

    def __call__(self, *inputs):
        return tuple(self.run(dict(enumerate(inputs))).values())

    def check(self, suite, tolerance=TOLERANCE, oracle=None, **options):
        """The cost model chooses otherwise for NEON, so the suite's demands for algorithms are left aside."""
        self.compile(suite, **options)
        for feed in suite.feeds():
            expected = oracle(feed) if oracle else reference(suite.model(), feed).values()
            for (name, actual), wanted in zip(self.run(feed).items(), expected, strict=True):
                assert_close(actual, wanted, tolerance, name)


@pytest.fixture
def emulate(arm_runner, tmp_path, monkeypatch):
    def make(cpu, emulated, compiler):
        machine = Emulated(f"{ARM} -mcpu={cpu}", [*arm_cpu(emulated), arm_runner], compiler, tmp_path)
        monkeypatch.setattr(tenon, "load", lambda *_, **__: machine)
        return machine

    return make


def schedule_tests(fixture, *modules):
    """The tests of these files in tests/schedule that take this fixture alone."""
    members = [member for name in modules for member in vars(importlib.import_module(f"schedule.{name}")).values()]
    tests = [member for member in members if inspect.isfunction(member) and member.__name__.startswith("test_")]
    return [
        pytest.param(test, id=test.__name__) for test in tests if [*inspect.signature(test).parameters] == [fixture]
    ]


FLOAT_FILES = "test_conv", "test_matmul", "test_attention", "test_maps", "test_low_precision", "test_special_values"


@pytest.mark.parametrize("test", schedule_tests("machine", *FLOAT_FILES))
def test_float_schedules_on_neon(test, emulate):
    test(emulate("generic", "cortex-a53", *ARM_GCC))


@pytest.mark.parametrize("test", schedule_tests("any_machine", "test_integers"))
@pytest.mark.parametrize(
    "machine",
    [("generic", "cortex-a53", *ARM_GCC), ("cortex-a76", "cortex-a76", *ARM_GCC), ("neoverse-v1", "max", "clang")],
    ids=["neon", "dotprod", "i8mm"],
)
def test_integer_schedules_on_neon(test, machine, emulate):
    test(emulate(*machine))


@pytest.mark.slow
@pytest.mark.parametrize("compiler", [["gcc"], ["clang"], ARM_GCC], ids=["gcc", "clang", "aarch64"])
def test_resnet18_from_emitted_code(compiler, tmp_path):
    from common import exported
    from workload import example_feeds

    path, on_arm = exported("resnet18"), compiler == ARM_GCC
    tenon.emit_c(path, tmp_path / "out", target=ARM if on_arm else "llvm -mcpu=all")
    runner = harness.build_runner(compiler, tmp_path / "out", ["model"])
    harness.check([*arm_cpu("cortex-a72") * on_arm, runner], "model", path, [example_feeds(path)])
