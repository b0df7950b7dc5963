"""Builds the Cortex-M example around an emitted model, and runs it under QEMU."""

import numpy as np

from artifact.harness import ROOT, STRICT, call, sources_in

EXAMPLE = ROOT / "examples/cortex_m"
M4 = ["-mcpu=cortex-m4", "-mfloat-abi=hard"]
# With `-icount shift=0` an instruction takes a nanosecond, and the board's timer counts at 25 MHz.
INSTRUCTIONS_PER_TICK = 40


def build(folder, core=M4):
    flags = [*core, "-mthumb", "-O2", *STRICT, "-ffunction-sections", "-fdata-sections", "-I", folder]
    linking = ["-nostartfiles", "--specs=nano.specs", "-T", EXAMPLE / "board.ld", "-Wl,--gc-sections", "-lm"]
    call("arm-none-eabi-gcc", *flags, EXAMPLE / "firmware.c", *sources_in(folder), *linking, "-o", folder / "firmware")
    return folder / "firmware"


def run(firmware, x, like):
    """The output, and the instructions that it took."""
    (firmware.parent / "input.bin").write_bytes(x.tobytes())
    board = ["-machine", "mps2-an386", "-nographic", "-monitor", "none", "-nic", "none", "-semihosting"]
    call("qemu-system-arm", *board, "-icount", "shift=0", "-kernel", firmware, cwd=firmware.parent, input="", timeout=300)
    output = np.fromfile(firmware.parent / "output.bin", like.dtype).reshape(like.shape)
    return output, INSTRUCTIONS_PER_TICK * int(np.fromfile(firmware.parent / "ticks.bin", np.uint32)[0])
