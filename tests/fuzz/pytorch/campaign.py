"""Runs random PyTorch programs through tenon.compile and torch.compile, and prints each that fails."""

import argparse
import gc
import json
import os
import sys
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import torch

from fuzz.pytorch.grow import grow
from fuzz.pytorch.judge import FRONTS, judge
from fuzz.pytorch.shrink import shrink

JOURNAL_VERSION = 1
LEAST_COMPILED = 0.95


class Journal:
    """A line for each verdict. The last for a seed and a front counts."""

    def __init__(self, path):
        self.path = path
        lines = path.read_text().splitlines() if path.exists() else []
        entries = [json.loads(line) for line in lines if line.endswith("]")]  # a kill may cut one short
        self.verdicts = {tuple(key): verdict for version, *key, verdict in entries if version == JOURNAL_VERSION}

    def note(self, seed, front, verdict):
        self.verdicts[seed, front] = verdict
        with self.path.open("a") as file:
            file.write("\n" + json.dumps([JOURNAL_VERSION, seed, front, verdict]))


def run_seed(seed, fronts, journal, shrinks):
    program = grow(seed)
    for front in fronts:
        journal.note(seed, front, "unfinished")  # which stays if the process dies
        failure = judge(program, front)
        journal.note(seed, front, failure.kind if failure else "right")
        if failure:
            least, failure = shrink(program, failure, partial(judge, front=front)) if shrinks else (program, failure)
            print(f"{front}, seed {seed}: {failure.kind}\n{failure.message}\n{least}", flush=True)


def report(journal, seeds):
    """Returns whether none is wrong and enough are compiled."""
    is_good = True
    for front in FRONTS:
        verdicts = {seed: journal.verdicts[seed, front] for seed in seeds if (seed, front) in journal.verdicts}
        counts = Counter(verdicts.values())
        print(f"{front}: {counts['right']} of {len(verdicts)} programs compiled and right")
        for kind in sorted(counts.keys() - {"right"}):
            print(f"  {counts[kind]} {kind}:", *(seed for seed, verdict in verdicts.items() if verdict == kind))
            is_good &= kind.startswith("refused")
        is_good &= counts["right"] >= LEAST_COMPILED * len(verdicts)
    print(f"this run took {(os.times().user + os.times().children_user) / 60:.1f} minutes of user CPU time")
    return is_good


def main():
    parser = argparse.ArgumentParser(prog="scripts/fuzz --programs", description=__doc__)
    parser.add_argument("seeds", nargs="?", default="0:2000", help="FIRST:END (default: %(default)s)")
    parser.add_argument("--folder", type=Path, required=True, help="for the journal")
    parser.add_argument("--again", action="store_true", help="run even what the journal says was right")
    parser.add_argument("--shrink", action="store_true", help="cut each failing program down, which takes seconds")
    parser.add_argument("--front", choices=FRONTS, help="run only through this one")
    arguments = parser.parse_args()
    seeds = range(*map(int, arguments.seeds.split(":")))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    journal = Journal(arguments.folder / "journal.jsonl")
    os.environ |= {"TENON_CACHE_DIR": str(arguments.folder / "cache"), "TENON_CACHE_LIMIT": "0"}
    os.environ.setdefault("TENON_CFLAGS", "-O0")
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    gc.freeze()  # PyTorch's own objects would be most of each collection's work
    chosen = [arguments.front] if arguments.front else FRONTS
    try:
        for seed in seeds:
            if fronts := [f for f in chosen if arguments.again or journal.verdicts.get((seed, f)) != "right"]:
                run_seed(seed, fronts, journal, arguments.shrink)
    except KeyboardInterrupt:
        print("interrupted; the same command goes on from here")
    return 0 if report(journal, seeds) else 1


if __name__ == "__main__":
    sys.exit(main())
