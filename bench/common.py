"""What the benchmarks and the slow tests share: the exported models, their inputs, and the machine's description."""

import argparse
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tenon

BENCH = Path(__file__).resolve().parent
MODELS_DIR = Path(os.environ.get("TENON_MODELS_DIR", BENCH.parent / ".cache" / "models"))

# The keys of MODELS in zoo.py and families.py. Importing those would bring PyTorch and its threads into this process.
ZOO = ("resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0", "face101", "pnet", "minilm", "bert_base", "vit_b16")
FAMILIES = (
    "alexnet",
    "convnext_tiny",
    "densenet121",
    "efficientnet_v2_s",
    "googlenet",
    "inception_v3",
    "maxvit_t",
    "mnasnet1_0",
    "mobilenet_v3_large",
    "regnet_y_400mf",
    "resnext50_32x4d",
    "shufflenet_v2_x1_0",
    "squeezenet1_1",
    "swin_t",
    "vgg11_bn",
    "deeplabv3",
    "fcn",
    "lraspp",
)
PACKAGES = {"litert": "ai-edge-litert"}


def exported(name: str, folder: Path = MODELS_DIR) -> Path:
    """The path of a model's ONNX file, which is exported if it is missing."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        script = (
            "zoo.py" if name.removesuffix(".dynamic") in ZOO else "families.py" if name in FAMILIES else "published.py"
        )
        subprocess.run([sys.executable, BENCH / script, folder, name], check=True)
    return path


def machine(packages: Iterable[str]) -> dict[str, Any]:
    """The facts to quote beside a figure."""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    cpu = facts.get("model name", platform.machine())
    if "cpu family" in facts:
        cpu += f" (family {facts['cpu family']}, model {facts['model']})"
    versions = {name: tenon.__version__ if name == "tenon" else version(PACKAGES.get(name, name)) for name in packages}
    return {"cpu": cpu, "cores": len(os.sched_getaffinity(0)), "versions": versions}


def describe(facts: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in facts["versions"].items())
    return f"{facts['cpu']}, {facts['cores']} cores\n{versions}\n"


def table_row(cells: Sequence[str], header: Sequence[str]) -> str:
    """A line of a Markdown table that also lines up on a terminal."""
    padded = [cells[0].ljust(max(map(len, ZOO + FAMILIES)))]
    padded += [cell.rjust(max(len(title), 7)) for cell, title in zip(cells[1:], header[1:], strict=True)]
    return f"| {' | '.join(padded)} |"


def table_head(header: Sequence[str]) -> str:
    titles = table_row(header, header)
    return f"{titles}\n{re.sub('[^|]', '-', titles)}"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def argument_parser(description: str, default_models: Sequence[str], default_rounds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    names = ZOO + FAMILIES
    parser.add_argument(
        "--models", nargs="+", choices=names, default=default_models, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument("--models-dir", type=Path, default=MODELS_DIR, help="where exported models are kept")
    parser.add_argument("--rounds", type=positive, default=default_rounds, help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    return parser
