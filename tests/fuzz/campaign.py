"""Runs random models by the thousand, and leaves a small test for each failure."""

import argparse
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from fuzz.checks import batches, check_apart, grow, settings
from fuzz.graphs import RUNS, describe
from fuzz.shrink import shrink, write_test

ROOT = Path(__file__).resolve().parents[2]
JOURNAL_VERSION = 2
SHARES = {"judged": "judged", "close": "judged to within 1% of their value", "special": "must be NaN or infinite"}


def supported_operators():
    """Those in the manual's tables, which are made from the importer's."""
    _, *parts = re.split(r"## Domain `(.*)`", (ROOT / "docs/reference/operators.md").read_text())
    return {
        name if domain == "ai.onnx" else f"{domain}.{name}"
        for domain, table in zip(parts[::2], parts[1::2], strict=True)
        for name in re.findall(r"^\| (\w+) \| \d", table, re.MULTILINE)
    }


def read_journal(path):
    """The last record of each seed. A line that a kill cut short, or of another version, is run again."""
    records = {}
    for line in path.read_text().splitlines() if path.exists() else []:
        try:
            record = json.loads(line)
        except json.JSONDecodeError:
            continue
        if record.get("version") == JOURNAL_VERSION:
            records[record["seed"]] = record
    return records


def census(graph):
    """How many elements of its outputs there are, and how strictly they are judged."""
    counts = Counter()
    for x in graph.outputs:
        for run in range(RUNS):
            low, high = (np.asarray(each, float) for each in x.limits(run))
            with np.errstate(invalid="ignore"):
                special = np.isnan(low) | (np.isinf(low) & (low == high))
                judged = special | (high - low < (np.inf if x.dtype.kind != "b" else 1))
                close = special | (judged & (high - low <= 0.02 * np.abs(low)))
            kinds = {"all": np.ones_like(judged), "judged": judged, "close": close, "special": special}
            counts.update({name: int(each.sum()) for name, each in kinds.items()})
    return counts


def run_batch(seeds, folder, hostile):
    """A record for each seed. A graph that fails leaves the batch, and the rest are tried again."""
    grown, failures, schedules = grow(seeds, hostile), {}, Counter()
    for setting in settings(seeds[0], hostile):
        while graphs := [graph for graph in grown if graph.seed not in failures]:
            failure, reached = check_apart(graphs, setting)
            if not failure:
                schedules.update(reached)
                break
            least, failure = shrink(graphs, setting, failure)
            failures[least[0].seed] = failure.kind
            path = write_test(least, setting, failure, folder)
            print(f"seed {least[0].seed}, {setting}: {failure.message}", *map(describe, least), path, "", sep="\n")
    return [
        {
            "version": JOURNAL_VERSION,
            "seed": graph.seed,
            "settings": len(settings(graph.seed, hostile)),
            "operators": graph.operators,
            "elements": census(graph),
            "schedules": schedules if graph is grown[0] else {},  # of the whole batch
            "failure": failures.get(graph.seed),
        }
        for graph in grown
    ]


def report(records):
    counts, supported = Counter(name for record in records for name in record["operators"]), supported_operators()
    failed = [record["seed"] for record in records if record["failure"]]
    thorough = sum(record["settings"] > 1 for record in records)
    schedules = sum((Counter(record["schedules"]) for record in records), Counter())
    elements = [record["elements"] for record in records if record["elements"]["all"]]
    print("covered:", ", ".join(f"{name} {count}" for name, count in sorted(counts.items())))
    print("not covered:", ", ".join(sorted(supported - set(counts))))
    print("kernels:", ", ".join(f"{name} {count}" for name, count in sorted(schedules.items())))
    for name, meaning in SHARES.items():
        shares = [each[name] / each["all"] for each in elements]
        overall = np.average(shares, weights=[each["all"] for each in elements]) if elements else 0
        print(
            f"{meaning}: {overall:.1%} of all elements, and {sum(shares) / max(len(shares), 1):.1%} of a mean model's"
        )
    print(f"{len(records)} models of {counts.total()} nodes, {thorough} of them at several settings")
    print(f"{len(supported.intersection(counts))} of {len(supported)} operators; {len(failed)} failed", *failed)
    return bool(failed)


def seed_range(text):
    first, end = map(int, text.split(":"))
    if not 0 <= first < end:
        raise ValueError(text)
    return range(first, end)


def main():
    parser = argparse.ArgumentParser(prog="scripts/fuzz --models", description=__doc__)
    parser.add_argument("seeds", nargs="?", default="0:20000", type=seed_range, help="FIRST:END (default: %(default)s)")
    parser.add_argument("--folder", type=Path, required=True, help="for the journal, and the tests of failures")
    parser.add_argument("--hostile", action="store_true", help="NaN, outliers and masks, judged element by element")
    parser.add_argument("--again", action="store_true", help="run even the seeds that the journal says have passed")
    parser.add_argument("--first-failure", action="store_true", help="stop after a batch with a failure")
    arguments = parser.parse_args()
    folder = arguments.folder / "hostile" if arguments.hostile else arguments.folder
    os.environ["TENON_CACHE_DIR"] = str(folder / "cache")
    os.environ["TENON_CACHE_LIMIT"] = "100M"
    folder.mkdir(parents=True, exist_ok=True)
    journal = folder / "journal.jsonl"
    records = {} if arguments.again else read_journal(journal)
    try:
        for batch in batches(arguments.seeds):
            if not (seeds := [seed for seed in batch if seed not in records or records[seed]["failure"]]):
                continue
            done = run_batch(seeds, folder, arguments.hostile)
            records |= {record["seed"]: record for record in done}
            with journal.open("a") as file:
                file.write("".join("\n" + json.dumps(record) for record in done))
            sys.stdout.flush()
            if arguments.first_failure and any(record["failure"] for record in done):
                break
    except KeyboardInterrupt:
        print("interrupted; the same command goes on from here")
    return report([records[seed] for seed in arguments.seeds if seed in records])


if __name__ == "__main__":
    sys.exit(main())
