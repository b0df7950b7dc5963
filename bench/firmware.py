"""Runs TFLite models on an emulated Cortex-M4, and counts their bytes and their instructions.

usage: scripts/bench firmware FILE.tflite...
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tenon

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/cortex_m"
TARGET = "llvm -mcpu=cortex-m4"
M4 = ("-mcpu=cortex-m4", "-mfloat-abi=hard")
# With `-icount shift=0` an instruction takes a nanosecond, and the board's timer counts at 25 MHz.
INSTRUCTIONS_PER_TICK = 40


def build(folder: Path, core: Sequence[str] = M4) -> Path:
    """The example's firmware, around the model that was emitted in `folder`."""
    flags = f"-mthumb -O2 -Wall -Wextra -Werror -ffunction-sections -fdata-sections {' '.join(core)}".split()
    sources = [f"-I{folder}", EXAMPLE / "firmware.c", *sorted(folder.rglob("*.c"))]
    linking = ["-nostartfiles", "--specs=nano.specs", f"-T{EXAMPLE}/board.ld", "-Wl,--gc-sections", "-lm"]
    subprocess.run(["arm-none-eabi-gcc", *flags, *map(str, sources), *linking, "-o", folder / "firmware"], check=True)
    return folder / "firmware"


def run(firmware: Path, x: NDArray[Any], like: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """The output, and the instructions that it took."""
    folder = firmware.parent
    (folder / "input.bin").write_bytes(x.tobytes())
    board = "qemu-system-arm -machine mps2-an386 -nographic -monitor none -semihosting -icount shift=0 -kernel"
    subprocess.run([*board.split(), firmware], cwd=folder, input=b"", capture_output=True, check=True, timeout=300)
    output = np.fromfile(folder / "output.bin", like.dtype).reshape(like.shape)
    return output, INSTRUCTIONS_PER_TICK * int(np.fromfile(folder / "ticks.bin", np.uint32)[0])


def report(path: Path) -> None:
    (port,) = tenon.check(path).inputs
    shape = tuple(size if isinstance(size, int) else 1 for size in port.shape or ())
    x = np.random.default_rng(0).integers(-128, 128, shape).astype(port.dtype)
    expected = tenon.compile(path)(x)
    for level in 3, 0:
        with tempfile.TemporaryDirectory() as folder:
            tenon.emit_c(path, folder, target=TARGET, shapes={port.name: shape}, opt_level=level)
            firmware = build(Path(folder))
            output, instructions = run(firmware, x, expected)
            weights = Path(folder, "model.c.weights").stat().st_size
            flash = int(subprocess.check_output(["arm-none-eabi-size", firmware]).split()[6])
            memory = Path(folder, "model.h").read_text().split("bytes[")[1].split("]")[0]
        difference = np.abs(output.astype(float) - expected).max()
        print(f"{path.stem} -O{level}: code {flash - weights}, weights {weights}, memory {memory},", end=" ")
        print(f"{instructions} instructions, within {difference:g} of this machine's answer")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        report(Path(argument))
