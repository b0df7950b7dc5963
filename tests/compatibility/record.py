"""Records what a release documents and what it writes, for every later release to be tested against.

    python tests/compatibility/record.py CHECKOUT FOLDER

CHECKOUT holds the release, built in its `build` folder. FOLDER holds a `model.onnx`, or gets the one below.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

# Each service that the runtime gives to an artifact is used: parallel matmuls, a branch, a loop, routines, a size
# that depends on data, a guard that can fail, a sequence and strings.
MODEL = """
<ir_version: 9, opset_import: ["": 20]>
sample (float[batch, 3, 8, 8] x, float[1, 4] total, int64[1] row) => (
    float[batch, 4] scores, float[1, 4] next_total, int64[batch, 2] best, int64[2, found] likely, float[1, 4] picked,
    float[batch, 4] chosen, float[3, batch, 4] powers, seq(float) rows, string[batch, 2] names, uint8[batch, 4] coarse,
    float[batch, 4] running
) <
    int64[1] two = {2}, int64[1] zero = {0}, int64 three = {3}, bool yes = {1}, float quarter = {0.25},
    int64[2] flat = {0, -1}, int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}, float step = {0.125}, int64 last = {1},
    uint8 origin = {0}
> {
    padded = Pad <mode = "reflect"> (x, pads)
    features = Conv (padded, kernel, bias)
    active = Relu (features)
    pooled = MaxPool <kernel_shape = [4, 4], strides = [4, 4]> (active)
    vector = Reshape (pooled, flat)
    logits = MatMul (vector, dense)
    scores = Softmax (logits)
    sum = ReduceSum (scores, zero)
    next_total = Add (total, sum)
    top, best = TopK (scores, two)
    above = Greater (scores, quarter)
    likely = NonZero (above)
    picked = Gather (scores, row)
    first = Equal (row, zero)
    chosen = If (first) <
        then_branch = high () => (float[batch, 4] a) { a = Tanh (logits) },
        else_branch = low () => (float[batch, 4] b) { b = Sigmoid (logits) }
    >
    final, powers = Loop (three, yes, scores) <
        body = step (int64 i, bool go, float[batch, 4] p) => (bool on, float[batch, 4] q, float[batch, 4] r) {
            on = Identity (go)
            q = Mul (p, scores)
            r = Identity (q)
        }
    >
    rows = SequenceConstruct (scores, total)
    names = Cast <to = 8> (best)
    coarse = QuantizeLinear (scores, step, origin)
    running = CumSum (scores, last)
}
"""

# Run by the release's own package.
LIST_PYTHON_API = """
import inspect, tenon

def describe(name, thing):
    parameters = inspect.signature(thing).parameters.values() if inspect.isfunction(thing) else ()
    print(name, *(each.name for each in parameters if each.name != "self" and each.kind != each.VAR_KEYWORD))

for name in tenon.__all__:
    thing = getattr(tenon, name)
    describe(name, thing)
    for member, value in vars(thing).items() if inspect.isclass(thing) else ():
        if not member.startswith("_"):
            describe(f"{name}.{member}", value)
"""

# Run by the release's own package, in the folder. A model with an input of no rank is pickled as its source.
WRITE_PYTHON_FILES = """
import pickle, pathlib, onnx, tenon
from tenon.tvm import relay

def write(name, contents):
    pathlib.Path(name).write_bytes(contents)

model = onnx.load("model.onnx")
graph, lib, params = relay.build(relay.frontend.from_onnx(model)[0], "llvm")
lib.export_library("relay.tar")
write("relay.json", graph.encode())
write("relay.params", relay.save_param_dict(params))
write("artifact.pickle", pickle.dumps(tenon.load("model.so", threads=2)))
model.graph.input[2].type.tensor_type.ClearField("shape")
write("source.pickle", pickle.dumps(tenon.compile(model, target="llvm", opt_level=0, threads=2)))
"""


def sample_model():
    model, generator = onnx.parser.parse_model(MODEL), np.random.default_rng(0)
    for name, shape in {"kernel": (16, 3, 3, 3), "bias": (16,), "dense": (64, 4)}.items():
        weights = generator.standard_normal(shape, np.float32) / 6
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def c_api(checkout):
    """Lines of C that compile only beside headers which still declare the same functions and numbers."""
    headers = "".join(path.read_text() for path in sorted((checkout / "include/tenon").glob("*.h")))
    code = re.sub(r"/\*.*?\*/|^#.*?$", "", headers, flags=re.DOTALL | re.MULTILINE)
    lines = [" ".join(declaration.split()) for declaration in re.findall(r"TENON_API ([^;]+;)", code)]
    lines += [" ".join(callback.split()) for callback in re.findall(r"typedef [^;{]+\([^;]+;", code)]
    lines += [f'_Static_assert({name} == {value}, "");' for name, value in re.findall(r"(TENON_\w+) = (-?\d+)", code)]
    return lines


def options_by_subcommand(command):
    """Each subcommand's options, from the help that `command`, a function of arguments, prints."""
    names = re.findall(r"^  (\w+) +[A-Z]", command("--help"), re.MULTILINE)
    pattern = r"(?m)^  (?:(-\w), |    )(--[\w-]+)"
    return {
        name: [word for pair in re.findall(pattern, command(name, "--help")) for word in pair if word] for name in names
    }


def user_docs(checkout):
    pages = [checkout / "README.md", *(checkout / "docs").rglob("*.md")]
    return "".join(page.read_text() for page in pages if page.parent.name != "internals")


def documented(docs, c_lines, python_lines, options):
    """Lines for documented.txt, with only the names that `docs` show. Each starts with c, python or command."""

    # The docs abbreviate lists, as in "`tenon_error_code`, `_message` and `_help`".
    for name, rest in re.findall(r"`(tenon_\w+)`((?:[^`]{1,40}`_[a-z_]+`)+)", docs):
        parts = name.split("_")
        for suffix in re.findall(r"`(_\w+)`", rest):
            docs += "".join(f" {'_'.join(parts[:count])}{suffix}" for count in range(2, len(parts) + 1))

    def shown(words):
        return [word for word in words if re.search(rf"(?<![\w-]){re.escape(word)}(?![a-z_-])", docs)]

    def declared_name(line):
        return re.search(r"TENON_\w+|tenon_\w+(?=\)?\()", line)[0]

    lines = [f"c {line}" for line in c_lines if shown([declared_name(line)])]
    for name, *parameters in map(str.split, python_lines):
        if shown([name.rpartition(".")[2]]):
            lines.append(" ".join(["python", name, *shown(parameters)]))
    lines += [" ".join(["command", name, *shown(words)]) for name, words in options.items()]
    return "\n".join([*lines, ""])


def main():
    checkout, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    environment = os.environ | {"PYTHONPATH": str(checkout / "python"), "TENON_BUILD_DIR": str(checkout / "build")}

    def output(*words):
        return subprocess.check_output(words, cwd=folder, env=environment, text=True)

    def tenon(*arguments):
        return output(checkout / "build/tenon", *arguments)

    folder.mkdir(exist_ok=True)
    if not (folder / "model.onnx").exists():
        onnx.save(sample_model(), folder / "model.onnx")
    tenon("compile", "model.onnx", "--target", "llvm", "-o", "model.so")
    tenon("compile", "model.onnx", "--target", "opencl", "-o", "opencl.so")
    output(sys.executable, "-c", WRITE_PYTHON_FILES)
    tenon("tune", "model.onnx", "--target", "llvm", "--threads", "1", "--budget", "5", "-o", "model.tuning")
    # Whichever candidate won, one record is given a choice that the cost model would not make.
    records = re.sub(r"(?m)(?<=^\w{16} )\S+ +\S+(?=.*# features)", "direct 3x1", (folder / "model.tuning").read_text())
    texts = {
        "model.tuning": records,
        "imported.tir": tenon("ir", "model.onnx", "--weights", "--after", "import"),
        "optimised.tir": tenon("ir", "model.onnx", "--weights", "--target", "llvm"),
        "documented.txt": documented(
            user_docs(checkout),
            c_api(checkout),
            output(sys.executable, "-c", LIST_PYTHON_API).splitlines(),
            options_by_subcommand(tenon),
        ),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)


if __name__ == "__main__":
    main()
