"""Runs ONNX's backend tests. None may be wrong, and those that are refused must be the ones in refused.tsv."""

import argparse
import fnmatch
import os
import sys
from functools import partial
from pathlib import Path

import onnx
from isolation import PROCESSORS, Outcome, run_apart
from judge import DISPUTED, run_case
from onnx.backend.test.loader import load_model_tests

VERSION = "1.22"
KINDS = ("node", "simple", "pytorch-converted", "pytorch-operator")
TOTAL = 1905
REFUSED = Path(__file__).with_name("refused.tsv")


def success(name):
    return Outcome("disputed" if name in DISPUTED else "pass")


def judge(case, options):
    run_case(case, options)
    return success(case.name)


def load_cases():
    if not onnx.__version__.startswith(VERSION + "."):
        sys.exit(f"error: these tests come from onnx {VERSION}, but {onnx.__version__} is installed")
    cases = sorted((case for kind in KINDS for case in load_model_tests(kind=kind)), key=lambda case: case.name)
    if len(cases) != TOTAL:
        sys.exit(f"error: found {len(cases)} tests, not {TOTAL}")
    return cases


def read_refusals():
    rows = (line.split("\t") for line in REFUSED.read_text().splitlines())
    return {name: Outcome("refused", code, reason) for name, code, reason in rows}


def write_refusals(outcomes):
    refused = sorted((name, *outcome[1:]) for name, outcome in outcomes.items() if outcome.verdict == "refused")
    REFUSED.write_text("".join("\t".join(row) + "\n" for row in refused))


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/test --conformance", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="the names of tests, with wildcards")
    parser.add_argument("--skip", default="", help="names to leave out, with wildcards")
    parser.add_argument("--refused", action="store_true", help="run only the tests that refused.tsv lists")
    parser.add_argument("--workers", type=int, default=PROCESSORS)
    parser.add_argument("-O", dest="opt_level", type=int, default=3)
    parser.add_argument("--target", default="native", help="such as opencl or cuda")
    return parser.parse_args()


def main():
    arguments, known = parse_arguments(), read_refusals()
    updates = os.environ.get("TENON_UPDATE_EXPECTED") == "1"
    cases = [case for case in load_cases() if any(fnmatch.fnmatch(case.name, each) for each in arguments.patterns)]
    cases = [case for case in cases if not fnmatch.fnmatch(case.name, arguments.skip)]
    cases = [case for case in cases if case.name in known or not arguments.refused]
    options = {"opt_level": arguments.opt_level, "target": arguments.target}
    outcomes, failed = {}, not cases
    for name, outcome in run_apart({case.name: partial(judge, case, options) for case in cases}, arguments.workers):
        outcomes[name] = outcome
        expected = known.get(name, success(name))
        # Messages may be reworded; codes are stable.
        if outcome[:2] != expected[:2]:
            print(f"{name}: {outcome.verdict}, not {expected.verdict}", *outcome[1:], flush=True)
            failed |= outcome.verdict == "wrong" or not updates
    if updates:
        write_refusals(known | outcomes)
    verdicts = [outcome.verdict for outcome in outcomes.values()]
    print(", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in ("pass", "disputed", "refused", "wrong")))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
