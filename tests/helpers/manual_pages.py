"""Reads the examples in a page of the manual, runs them, and compares what they print with what the page shows.

| fenced block                       | meaning                                                                      |
| sh                                 | Run by bash. It must succeed, unless its output shows an `error[`.           |
| python                             | Run in one process for the whole page.                                       |
| any language, with title="NAME"    | Written to the file NAME.                                                    |
| text                               | What the block before it prints. A line of `...` stands for any lines.       |
| text title="Output on one machine" | The same for measurements: each line is compared up to its first number.     |

A block with no text after it must print nothing. In text, integers must be equal, and other numbers may be off by one
in the last digit shown, or by 1e-4 of their size as docs/reference/numbers.md allows. Times and the instruction set are
not compared. Standard error counts only for a failure.

usage: manual_pages.py PAGE RESULTS.json     runs the page in the current folder; needs only the standard library
"""

import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from pathlib import Path

FENCE = re.compile(r'^```(\w*)(?: title="([^"\n]*)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
MEASURED = "Output on one machine"
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
MACHINE_SPECIFIC = re.compile(r"\b[\d.]+ ?(?:us|µs|ms|s)\b|\b(?:portable|avx2|avx512|neon)[\w-]*")


@dataclass
class Example:
    language: str
    file: str | None
    code: str
    line: int
    shown: str = ""
    shown_at: tuple[int, int] | None = None
    measured: bool = False

    @property
    def fails(self):
        return self.language == "sh" and re.search(r"^error\[", self.shown, re.MULTILINE) is not None


def read_examples(page):
    text, examples = Path(page).read_text(), []
    blocks = list(FENCE.finditer(text))
    assert text.count("```") == 2 * len(blocks), f"{page} has a fenced block that would not be run"
    for block in blocks:
        (language, title, body), line = block.groups(), text.count("\n", 0, block.start()) + 1
        if language == "text" and title in (None, MEASURED):
            assert examples and not examples[-1].shown_at, f"{page}:{line}: this output follows no example"
            examples[-1].shown, examples[-1].shown_at, examples[-1].measured = body, block.span(3), title == MEASURED
        else:
            assert title or language in ("sh", "python"), f"{page}:{line}: this block is neither run nor a file"
            examples.append(Example(language, title, body, line))
    return examples


def numbers_agree(shown, printed):
    if re.fullmatch(r"-?\d+", shown) and re.fullmatch(r"-?\d+", printed):
        return shown == printed
    # %g drops trailing zeros, so the longer of the two says where the last digit is.
    last_digit = min(Decimal(number).as_tuple().exponent for number in (shown, printed))
    difference = abs(Decimal(shown) - Decimal(printed))
    return difference <= max(Decimal(1).scaleb(last_digit), abs(Decimal(shown)) * Decimal("1e-4"))


def split_lines(output, measured):
    """Each line as a list in which text and numbers alternate."""
    lines = [NUMBER.split(MACHINE_SPECIFIC.sub("0", " ".join(line.split()))) for line in output.rstrip().splitlines()]
    # A table of measurements may have more rows on another machine.
    return [label for label, _ in groupby(line[:1] for line in lines)] if measured else lines


def lines_agree(shown, printed):
    return shown[::2] == printed[::2] and all(map(numbers_agree, shown[1::2], printed[1::2]))


def outputs_agree(shown, printed, measured=False):
    def agree(shown, printed):
        if shown and shown[0] == ["..."]:
            return any(agree(shown[1:], printed[skipped:]) for skipped in range(len(printed) + 1))
        if not shown or not printed:
            return shown == printed
        return lines_agree(shown[0], printed[0]) and agree(shown[1:], printed[1:])

    return agree(split_lines(shown, measured), split_lines(printed, measured))


def run_shell(example):
    errors = subprocess.STDOUT if example.fails else None
    command = ["bash", "-e", "-o", "pipefail", "-c", example.code]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True)
    assert done.returncode == int(example.fails), f"line {example.line}: exit status {done.returncode}\n{done.stdout}"
    return done.stdout


def run_page(page, results):
    """Writes what each example prints to `results`, as a JSON list."""
    variables, printed = {"__name__": "__main__"}, []
    for example in read_examples(page):
        with redirect_stdout(io.StringIO()) as output:
            if example.file:
                Path(example.file).write_text(example.code)
            elif example.language == "sh":
                output.write(run_shell(example))
            else:
                # The blank lines make a traceback point into the page.
                exec(compile("\n" * example.line + example.code, page, "exec"), variables)
        printed.append(output.getvalue())
    Path(results).write_text(json.dumps(printed))


if __name__ == "__main__":
    run_page(*sys.argv[1:])
