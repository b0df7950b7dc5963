"""Times WebAssembly under Node against native code for 128-bit vectors, on one thread, taking turns.

usage: scripts/bench webassembly [MODEL...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tenon
from common import ZOO, exported
from workload import example_feeds

TURNS = 12

# Runs the model once for each line that it reads, and prints the seconds.
SERVER = """
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
const model = await (await import("./model.mjs")).load({ threads: 1 }), inputs = {};
model.inputs.forEach(({ name, type }, index) => {
  const bytes = new Uint8Array(readFileSync(`${index}.bin`));
  inputs[name] = { data: new (type === "int64" ? BigInt64Array : Float32Array)(bytes.buffer) };
});
for await (const _ of createInterface(process.stdin)) {
  const start = performance.now();
  await model.run(inputs);
  console.log((performance.now() - start) / 1000);
}
"""


def report(name: str, folder: Path) -> None:
    path = exported(name)
    feeds, native = example_feeds(path), tenon.compile(path, target="llvm", threads=1)
    tenon.compile_to_file(path, folder / "model.wasm", target="wasm")
    for index, array in enumerate(feeds.values()):
        array.tofile(folder / f"{index}.bin")
    (folder / "server.mjs").write_text(SERVER)
    ours, theirs = [], []
    pipe = subprocess.PIPE
    with subprocess.Popen(["node", "server.mjs"], cwd=folder, stdin=pipe, stdout=pipe, bufsize=0) as node:
        assert node.stdin and node.stdout
        for _ in range(TURNS):
            node.stdin.write(b"\n")
            theirs.append(float(node.stdout.readline()))
            start = time.perf_counter()
            native.run(feeds)
            ours.append(time.perf_counter() - start)
    code = (folder / "model.wasm").read_bytes().index(b"\x05tenon\x01\0\0\0") + (folder / "model.mjs").stat().st_size
    print(f"{name}: {min(theirs) * 1e3:.1f} ms, {min(theirs) / min(ours):.2f} of native; {code / 1000:.0f} KB of code")


if __name__ == "__main__":
    for model in sys.argv[1:] or ZOO:
        with tempfile.TemporaryDirectory() as scratch:
            report(model, Path(scratch))
