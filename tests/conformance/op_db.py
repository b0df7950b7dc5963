"""Runs the float32 entries of PyTorch's own operator database. None may be wrong, and those that are rejected must be
the ones that the manual lists.

An entry is right if all its chosen samples that torch.export takes compile from the live module and match PyTorch,
element by element. Complex tensors cross the model's edge as pairs of reals.
"""

import argparse
import contextlib
import fnmatch
import io
import logging
import os
import re
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from isolation import Outcome, run_apart
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

import tenon

SAMPLES = 8  # of each entry, evenly spaced
RELATIVE, ABSOLUTE = 1e-4, 1e-5  # the second is times the result's largest magnitude, if that is above 1
MANUAL = Path(__file__).parents[2] / "docs/reference/pytorch.md"
LISTING = re.compile(r"(<!-- op_db -->\n).*?(<!-- end -->)", re.DOTALL)
# Their results' elements are not defined.
UNINITIALISED = ("*empty*", "resize_", "resize_as_")
# Each singular vector or eigenvector may have either sign. Their samples say what to compare instead.
UP_TO_SIGN = ("linalg.eigh", "linalg.svd", "svd")


def as_real(x):
    return torch.view_as_real(x.resolve_conj()) if torch.is_tensor(x) and x.is_complex() else x


def operands(sample):
    return pytree.tree_flatten((sample.input, sample.args, sample.kwargs))


class Samples(torch.nn.Module):
    """Calls an entry on each sample. The samples' tensors are the inputs."""

    def __init__(self, entry, samples):
        super().__init__()
        self.call = lambda inputs: [results_of(entry, sample, inputs) for sample in samples]
        self.inputs = tuple(as_real(x) for sample in samples for x in operands(sample)[0] if torch.is_tensor(x))

    def forward(self, *inputs):
        return [y for results in self.call(iter(inputs)) for y in results]


def results_of(entry, sample, inputs):
    leaves, structure = operands(sample)
    for i, leaf in enumerate(leaves):
        if torch.is_tensor(leaf):
            leaves[i] = (torch.view_as_complex if leaf.is_complex() else torch.clone)(next(inputs))
    first, arguments, keywords = structure.unflatten(leaves)
    results = entry.op(first, *arguments, **keywords)
    results = sample.output_process_fn_grad(results) if entry.name in UP_TO_SIGN else results
    return [as_real(y) for y in pytree.tree_leaves(results) if y is not None]


class RandomnessDetector(TorchDispatchMode):
    draws = False

    def __torch_dispatch__(self, operator, _types, arguments=(), keywords=None):
        state = torch.get_rng_state()
        results = operator(*arguments, **(keywords or {}))
        self.draws |= not torch.equal(state, torch.get_rng_state())
        return results


def can_export(entry, samples):
    module = Samples(entry, samples)
    try:
        module(*module.inputs)
        torch.export.export(module, module.inputs, strict=False)
    except Exception:
        return False
    return all(x.layout == torch.strided for x in module.inputs)


def is_close(actual, expected):
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    return np.allclose(actual, expected, RELATIVE, ABSOLUTE * scale, equal_nan=True)


def as_array(y):
    return np.asarray(y.detach().float() if getattr(y, "dtype", None) == torch.bfloat16 else y)


def in_float64(module):
    with contextlib.suppress(Exception):
        return module(*(x.double() if x.is_floating_point() else x for x in module.inputs))
    return None


def find_difference(entry, module):
    """Where float32 PyTorch is itself inexact, a result may match its float64 one."""
    model = tenon.compile(module, example_inputs=module.inputs, threads=1)
    results = list(model.run([x.contiguous().numpy() for x in module.inputs]).values())
    with RandomnessDetector() as detector:
        wanted = module(*module.inputs)
    has_values = not detector.draws and not any(fnmatch.fnmatch(entry.name, name) for name in UNINITIALISED)
    if len(results) != len(wanted):
        return f"it has {len(results)} results, not {len(wanted)}"
    for i, (actual, expected) in enumerate(zip(results, map(as_array, wanted), strict=True)):
        actual = actual.astype(np.float32) if actual.dtype.name == "bfloat16" else actual
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return f"result {i} is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
        if has_values and not is_close(actual, expected):
            exact = in_float64(module)
            if not exact or not is_close(actual, as_array(exact[i])):
                return f"result {i} is {actual.ravel()[:8]}, not {expected.ravel()[:8]}"
    return None


def judge(entry):
    torch.manual_seed(0)
    samples = list(entry.sample_inputs("cpu", torch.float32))
    samples = [samples[i] for i in sorted({i * len(samples) // SAMPLES for i in range(SAMPLES)}) if samples]
    with torch.no_grad(), contextlib.redirect_stderr(io.StringIO()):
        if not can_export(entry, samples):
            samples = [sample for sample in samples if can_export(entry, [sample])]
        if not samples:
            return Outcome("not exported")
        difference = find_difference(entry, Samples(entry, samples))
    return Outcome("wrong", "mismatch", difference) if difference else Outcome("right")


def listing(outcomes):
    counts = Counter(outcome.verdict for outcome in outcomes.values())
    names = ", ".join(f"`{name}`" for name in sorted(outcomes) if outcomes[name].verdict == "refused")
    exported = len(outcomes) - counts["not exported"]
    return f"Of the {exported} entries that export, {counts['right']} are right. These are rejected: {names}.\n"


def main():
    parser = argparse.ArgumentParser(prog="scripts/test --op-db", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="names of entries, with wildcards")
    options = parser.parse_args()
    entries = {entry.full_name: entry for entry in op_db if torch.float32 in entry.supported_dtypes("cpu")}
    chosen = [name for name in entries if any(fnmatch.fnmatch(name, each) for each in options.patterns or "*")]
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    judge(entries["abs"])  # so that what is imported on first use is imported before the forks
    outcomes = {}
    for name, outcome in run_apart({name: lambda name=name: judge(entries[name]) for name in chosen}):
        outcomes[name] = outcome
        if outcome.verdict != "right":
            print(f"{outcome.verdict}: {name}: {outcome.code} {outcome.reason}", flush=True)
    print(dict(Counter(outcome.verdict for outcome in outcomes.values())))
    manual = MANUAL.read_text()
    updated = manual if options.patterns else LISTING.sub(lambda found: found[1] + listing(outcomes) + found[2], manual)
    if os.environ.get("TENON_UPDATE_EXPECTED") == "1":
        MANUAL.write_text(updated)
    elif updated != manual:
        sys.exit(f"the list in {MANUAL.name} is out of date: run again with --update-expected")
    sys.exit(any(outcome.verdict == "wrong" for outcome in outcomes.values()))


if __name__ == "__main__":
    main()
