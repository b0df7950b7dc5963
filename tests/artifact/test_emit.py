"""`--emit c`: a folder that builds with no Tenon in sight."""

import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest

import tenon
from artifact import harness, samples
from artifact.harness import call
from onnx_cases import Cases, ints
from support import assert_close, make_model, node, random, reference, refusal

SCALE = {
    "my.Scale(float32[n]) -> float32[n]": """
static const char *Scale(const tenon_call *call) {
    for (int64_t i = 0; i < call->inputs[0].count; i++)
        ((float *)call->outputs[0].data)[i] = 3 * ((const float *)call->inputs[0].data)[i];
    return 0;
}"""
}


def noisy():
    cases = Cases()
    cases.add("RandomNormalLike", cases.add("Scale", cases.input(random(6)), domain="my"))
    return cases


class Built:
    """Three models in one folder, and their objects. The path is awkward, and not the working folder."""

    def __init__(self, compiler, base):
        self.compiler, self.base, self.folder = compiler, base, base / "two wörds"
        tenon.emit_c(samples.founding().model(), self.folder, name="founding", target="llvm -mcpu=all")
        tenon.emit_c(samples.static().model(), self.folder, name="still")
        tenon.emit_c(noisy().model(), self.folder, name="noisy", operators=SCALE, target="llvm -mcpu=all")
        call(compiler, "-O2", *harness.STRICT, "-c", *harness.sources_in(self.folder), cwd=base)
        self.runner = self.link("runner", harness.RUNNER, "-DLINKED_MODELS=X(founding) X(still) X(noisy)")

    def link(self, name, *arguments):
        objects = sorted(self.base.glob("*.o"))
        call(self.compiler, "-I", self.folder, *arguments, *objects, "-lm", "-pthread", "-o", self.base / name)
        return [self.base / name]

    def link_heapless(self, name, signature):
        (self.base / "main.c").write_text(harness.heapless_source(name, signature))
        return self.link(name, self.base / "main.c", "-fno-builtin")


# One test, so that parallel workers do not each build the folder.
@pytest.mark.skipif("TENON_CFLAGS" in os.environ, reason="the sanitizers would not see this code")
@pytest.mark.parametrize("compiler", ["clang", pytest.param("gcc", marks=pytest.mark.cross)])
def test_models_link_into_one_program_and_static_ones_need_no_heap(compiler, tmp_path):
    built = Built(compiler, tmp_path)
    founding, static = samples.founding(), samples.static()
    harness.check(built.runner, "founding", founding.model(), founding.feeds())
    wrong = harness.start(built.runner, "founding", founding.feeds()[0] | {"x0": random(1, 3, 2, 2)})
    assert wrong.stderr.startswith(b"error[shape-mismatch]: Conv")
    assert "input 'x0' has a size that is known only at run time" in (built.folder / "founding.h").read_text()

    (feed,), signature = static.feeds(), tenon.check(static.model())
    threaded = harness.check(built.runner, "still", static.model(), [feed]).outputs
    program = built.link_heapless("still", signature)
    for outputs in harness.run_heapless(program, feed, signature.outputs, tmp_path):
        for name, expected in reference(static.model(), feed).items():
            assert_close(outputs[name], expected, label=name)
            assert outputs[name].tobytes() == threaded[name].tobytes()
    failed = harness.start_heapless(program, feed | {"x1": ints(4)}, tmp_path)
    assert (failed.returncode, failed.stderr) == (1, b"index-out-of-range look_up")

    (feed,), signature = noisy().feeds(), tenon.check(noisy().model(), operators=SCALE)
    first, second = harness.run_heapless(built.link_heapless("noisy", signature), feed, signature.outputs, tmp_path)
    scaled, noise = first
    assert_close(first[scaled], 3 * feed["x0"])
    assert np.array_equal(first[noise], harness.run(built.runner, "noisy", feed, signature.outputs).outputs[noise])
    assert not np.array_equal(first[noise], second[noise])

    symbols = call("nm", "-g", "--defined-only", "-j", *tmp_path.glob("*.o")).split()
    assert [name for name in symbols if not name.startswith(("tenon_", "founding_", "still_", "noisy_"))] == []

    with (built.folder / "still.c.weights").open("r+b") as weights:
        weights.truncate(100)
    call(compiler, "-c", built.folder / "still.c", cwd=tmp_path)
    program = built.link_heapless("still", tenon.check(static.model()))
    assert harness.start_heapless(program, static.feeds()[0], tmp_path).stderr == b"damaged-artifact "


def relu(name="x"):
    return make_model([node("Relu", [name], ["y"], name=name)], {name: random(2, 3)}, ["y"])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_emitting_again_leaves_no_stale_source_and_keeps_other_files(tmp_path):
    tenon.emit_c(relu(), tmp_path / "old", target="llvm -mcpu=all")
    shutil.copy(tmp_path / "old/model.c", tmp_path / "old/model.c.saved")
    (tmp_path / "old/model.mine.c").write_text("int mine;")
    for folder in "old", "new":
        tenon.emit_c(relu(), tmp_path / folder, target="llvm")
    old, new = contents(tmp_path / "old"), contents(tmp_path / "new")
    assert sorted(map(str, old.keys() - new.keys())) == ["model.c.saved", "model.mine.c"]
    assert new.items() <= old.items()


def test_a_file_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "main.c").write_text("int main(void) {}")
    assert "Tenon did not write it" in str(refusal(tenon.emit_c, relu(), tmp_path, name="main"))
    assert refusal(tenon.emit_c, relu(), tmp_path / "main.c").code == "unwritable-file"
    assert list(contents(tmp_path).values()) == [b"int main(void) {}"]


@pytest.mark.parametrize("name", ["", "2fast", "my-model", "../up", "tenon", "tenon_context", "é", "x" * 65])
def test_a_name_must_be_an_identifier(name, tmp_path):
    assert "cannot name a model in C" in str(refusal(tenon.emit_c, relu(), tmp_path, name=name))
    assert not contents(tmp_path)


def test_the_header_keeps_a_models_text_as_text_and_suits_cpp(tenon_command, tmp_path):
    name = '*/ "\\\n#error @$'
    onnx.save(relu(name), tmp_path / "model.onnx")
    call(tenon_command, "compile", "model.onnx", "--emit", "c", "-o", "out", cwd=tmp_path)
    (tmp_path / "main.c").write_text(
        '#include "out/model.h"\nint puts(const char *);\nint main(void) { puts(MODEL_INPUT_0_NAME); }'
    )
    call("gcc", *harness.STRICT, "main.c", cwd=tmp_path)
    assert call(tmp_path / "a.out") == name + "\n"
    call("clang", "-x", "c++", "-fsyntax-only", *harness.STRICT, "out/model.h", cwd=tmp_path)
    fast = subprocess.run(["gcc", "-E", "-ffast-math", *tmp_path.glob("out/*kernels*.c")], capture_output=True)
    assert b"compile it without -ffast-math" in fast.stderr
