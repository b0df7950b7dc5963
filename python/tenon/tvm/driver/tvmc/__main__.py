"""The `tvmc` command."""

import argparse
import re
import sys
from collections.abc import Sequence

import numpy as np

from tenon._binding.error import TenonError
from tenon.tvm.driver import tvmc


def _shapes(text: str) -> dict[str, list[int]]:
    entry = r"\s*([^\s\[]+):\s*\[([-?\d,\s]*)\]\s*"
    if not re.fullmatch(f"({entry})+", text):
        raise argparse.ArgumentTypeError('expected such as "image:[1,3,224,224] mask:[1,10]"')
    return {
        name: [-1 if "?" in size else int(size) for size in sizes.split(",") if size.strip()]
        for name, sizes in re.findall(entry, text)
    }


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tvmc", description="TVM's command line, on Tenon.")
    commands = parser.add_subparsers(dest="command", required=True)
    compile, tune, run = (commands.add_parser(name) for name in ("compile", "tune", "run"))
    for each in (compile, tune):
        each.add_argument("FILE")
        each.add_argument("--target", required=True)
        each.add_argument("--input-shapes", type=_shapes)
        each.add_argument("--model-format", help="unused: the format is detected")
        each.add_argument("--desired-layout", help="unused: Tenon chooses layouts")
        each.add_argument("--tuning-records", help="a log from tvmc tune")
        each.add_argument("-o", "--output", default="module.tar", required=each is tune)
        for option in ("--target-llvm-mcpu", "--target-llvm-mtriple", "--target-llvm-mattr", "--target-cuda-arch"):
            each.add_argument(option)
    compile.add_argument("-O", "--opt-level", type=int, default=3)
    compile.add_argument("--cross-compiler")
    compile.add_argument("--dump-code", choices=["relay"])
    compile.add_argument("--disabled-pass", type=lambda text: text.split(","))
    compile.add_argument("--mixed-precision", action="store_true")
    tune.add_argument("--trials", type=int, default=1000)
    for option in ("--tuner", "--number", "--repeat", "--min-repeat-ms", "--early-stopping", "--timeout", "--parallel"):
        tune.add_argument(option, help="unused: Tenon's tuner decides")
    tune.add_argument("--enable-autoscheduler", action="store_true", help="unused: there is one tuner")
    run.add_argument("PATH")
    run.add_argument("--device", default="cpu")
    run.add_argument("-i", "--inputs", help="an .npz file")
    run.add_argument("-o", "--outputs", help="an .npz file")
    run.add_argument("--fill-mode", choices=["zeros", "ones", "random"], default="random")
    run.add_argument("--print-top", type=int, metavar="N")
    for option in ("--repeat", "--number"):
        run.add_argument(option, type=int, default=1)
    for option in ("--print-time", "--profile", "--end-to-end"):
        run.add_argument(option, action="store_true")
    return parser


def _run(given: argparse.Namespace) -> None:
    result = tvmc.run(
        tvmc.TVMCPackage(given.PATH),
        given.device,
        inputs=dict(np.load(given.inputs)) if given.inputs else None,
        fill_mode=given.fill_mode,
        repeat=given.repeat,
        number=given.number,
        benchmark=given.print_time,
        profile=given.profile,
    )
    if given.print_time:
        print(result.format_times())
    if given.print_top:
        scores = result.get_output("output_0").ravel()
        best = np.argsort(scores)[::-1][: given.print_top]
        print(np.array([best, scores[best]]))
    if given.outputs:
        result.save(given.outputs)


def _build(given: argparse.Namespace) -> None:
    options = [
        f"-{name.rpartition('_')[2]}={value}"
        for name, value in vars(given).items()
        if name.startswith("target_") and value
    ]
    model, target = tvmc.load(given.FILE, shape_dict=given.input_shapes), " ".join([given.target, *options])
    if given.command == "tune":
        tvmc.tune(model, target, given.output, given.tuning_records, trials=given.trials)
        return
    tvmc.compile(
        model,
        target,
        given.opt_level,
        tuning_records=given.tuning_records,
        package_path=given.output,
        cross=given.cross_compiler,
        dump_code=given.dump_code,
        disabled_pass=given.disabled_pass,
        mixed_precision=given.mixed_precision,
    )


def main(words: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(words)
    try:
        (_run if given.command == "run" else _build)(given)
    except (TenonError, OSError, ValueError) as error:
        print(error if isinstance(error, TenonError) else f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
