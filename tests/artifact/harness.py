"""Builds C programs around models, and runs them here or under QEMU."""

import io
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tenon
from support import assert_close, reference

ROOT = Path(__file__).resolve().parents[2]
RUNNER = Path(__file__).with_name("runner.c")
BUILD = Path(os.environ["TENON_BUILD_DIR"])
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
ARM = "llvm -mtriple=aarch64-linux-gnu"
ARM_GCC = ["aarch64-linux-gnu-gcc"]
ARM_CLANG = ["clang", "--target=aarch64-linux-gnu"]


def arm_cpu(name):
    """What starts an AArch64 program on an emulated CPU."""
    return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", name]


def call(*command, **options):
    """What a command that must succeed prints."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[:4000]
    return done.stdout


def sources_in(folder):
    return sorted(Path(folder).rglob("*.c"))


def build_runner(compiler, folder, names):
    """The runner, with the emitted models of these names in it, built as the manual says."""
    linked, program = " ".join(f"X({name})" for name in names), folder.with_name("runner")
    flags = ["-O2", *STRICT, f"-DLINKED_MODELS={linked}", "-I", folder]
    call(*compiler, *flags, RUNNER, *sources_in(folder), "-lm", "-pthread", "-o", program)
    return program


@dataclass
class Run:
    outputs: dict
    variant: str
    steps: list  # the layers and the algorithm of each


def start(command, model, feed, threads=1):
    data = b"".join(np.int64([x.ndim, *x.shape, x.nbytes]).tobytes() + x.tobytes() for x in feed.values())
    return subprocess.run([*command, model, str(threads)], input=data, capture_output=True, check=False)


def run(command, model, feed, ports, threads=1):
    """One run of the runner. `ports` are the model's outputs."""
    done = start(command, model, feed, threads)
    assert done.returncode == 0, done.stderr.decode()
    stream, outputs = io.BytesIO(done.stdout), {}
    for port in ports:
        *shape, size = np.frombuffer(stream.read(8 * int.from_bytes(stream.read(8), "little") + 8), np.int64)
        outputs[port.name] = np.frombuffer(stream.read(size), port.dtype).reshape(shape)
    variant, *steps = (line for line in done.stderr.decode().splitlines() if not line.startswith("qemu-"))
    return Run(outputs, variant, [tuple(line.split("\t")) for line in steps])


def check(command, model, source, feeds, threads=2):
    """Compares the runner's answers with ONNX Runtime's for `source`, and returns the last run."""
    ports = tenon.check(source).outputs
    for feed in feeds:
        done = run(command, model, feed, ports, threads)
        for name, expected in reference(source, feed).items():
            assert_close(done.outputs[name], expected, label=f"'{name}' of {model}")
    return done


HEAPLESS = r"""
#include "NAME.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FORBID(declaration) declaration { abort(); }
FORBID(void *malloc(size_t bytes))
FORBID(void *calloc(size_t count, size_t bytes))
FORBID(void *realloc(void *old, size_t bytes))
FORBID(void *aligned_alloc(size_t alignment, size_t bytes))
FORBID(void *mmap(void))
FORBID(int pthread_create(void))

/* The runtime has functions of these names. */
int cpu_features, error_format, block_reserve;

static NAME_memory memory;
TENSORS

int main(void) {
    READS
    for (int i = 0; i < 2; i++) {
        memset(memory.bytes, 0xff, sizeof memory.bytes);
        if (NAME_run(&memory ARGUMENTS) != TENON_OK)
            return write(2, memory.failure.code, strlen(memory.failure.code)) > 0 && write(2, " ", 1) > 0 &&
                   write(2, memory.failure.layer, strlen(memory.failure.layer)) >= 0;
        WRITES
    }
    return 0;
}
"""


def heapless_source(name, signature):
    """A program that runs a model twice, from standard input to standard output, and aborts if it allocates."""
    inputs = [f"{name.upper()}_INPUT_{i}" for i in range(len(signature.inputs))]
    outputs = [f"{name.upper()}_OUTPUT_{i}" for i in range(len(signature.outputs))]
    parts = {
        "NAME": name,
        "TENSORS": "\n".join(f"static _Alignas(8) char {x}[{x}_BYTES + 1];" for x in inputs + outputs),
        "READS": "".join(f"if (read(0, {x}, {x}_BYTES) != {x}_BYTES) abort();\n" for x in inputs),
        "ARGUMENTS": "".join(f", (void *){x}" for x in inputs + outputs),
        "WRITES": "".join(f"if (write(1, {x}, {x}_BYTES) != {x}_BYTES) abort();\n" for x in outputs),
    }
    source = HEAPLESS
    for word, text in parts.items():
        source = source.replace(word, text)
    return source


def start_heapless(command, feed, folder):
    (folder / "inputs").write_bytes(b"".join(x.tobytes() for x in feed.values()))
    with (folder / "inputs").open("rb") as inputs:
        return subprocess.run(command, stdin=inputs, capture_output=True, check=False)


def run_heapless(command, feed, ports, folder):
    """The outputs of each of the program's two runs."""
    done = start_heapless(command, feed, folder)
    assert done.returncode == 0, done.stderr
    stream = io.BytesIO(done.stdout)

    def read(port):
        return np.frombuffer(stream.read(port.dtype.itemsize * int(np.prod(port.shape))), port.dtype).reshape(
            port.shape
        )

    return [{port.name: read(port) for port in ports} for _ in range(2)]
