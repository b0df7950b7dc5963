"""Measures the peak resident memory of a process that opens a model and runs it, in Tenon and in ONNX Runtime."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import tenon
from common import ZOO, argument_parser, describe, exported, machine, table_head, table_row
from workload import example_feeds

HEADER = ("model", "tenon MB", "tenon -O2 MB", "onnxruntime MB")
OPENERS = {
    "tenon": "import tenon; run = tenon.load(sys.argv[1], threads=2).run",
    "onnxruntime": "import onnxruntime as ort; options = ort.SessionOptions(); options.intra_op_num_threads = 2;"
    "session = ort.InferenceSession(sys.argv[1], options); run = lambda feeds: session.run(None, feeds)",
}
PROGRAM = """
import re, sys, numpy
{opener}
feeds = dict(numpy.load(sys.argv[2]))
for _ in range(int(sys.argv[3])):
    run(feeds)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def peak_megabytes(engine: str, model: Path, feeds: Path, runs: int) -> str:
    command = [sys.executable, "-c", PROGRAM.format(opener=OPENERS[engine]), str(model), str(feeds), str(runs)]
    return f"{int(subprocess.run(command, check=True, capture_output=True).stdout) * 1024 / 1e6:.0f}"


def measure(path: Path, folder: Path, runs: int) -> dict[str, str]:
    feeds, artifact = folder / "feeds.npz", folder / "model.so"
    np.savez(feeds, allow_pickle=False, **example_feeds(path))
    peaks = []
    for level in (3, 2):
        tenon.compile(path, opt_level=level).save(artifact)
        peaks.append(peak_megabytes("tenon", artifact, feeds, runs))
    return dict(zip(HEADER, [path.stem, *peaks, peak_megabytes("onnxruntime", path, feeds, runs)], strict=True))


def main() -> int:
    options = argument_parser(__doc__, ZOO, default_rounds=3).parse_args()
    facts = machine(OPENERS)
    table = sys.stderr if options.json else sys.stdout
    print(describe(facts), table_head(HEADER), sep="\n", file=table, flush=True)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.models:
            rows.append(measure(exported(name, options.models_dir), Path(folder), options.rounds))
            print(table_row(list(rows[-1].values()), HEADER), file=table, flush=True)
    if options.json:
        print(json.dumps({**facts, "results": rows}, indent=2))
    return 0


if __name__ == "__main__":
    sys.exit(main())
