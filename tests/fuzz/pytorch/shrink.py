"""Cuts a failing program down to a small one that fails in the same way."""

import re
from dataclasses import replace

import torch

from fuzz.pytorch import defined
from fuzz.pytorch.program import Branch


def without(items, index, *replacements):
    return (*items[:index], *replacements, *items[index + 1 :])


def simpler_statements(statement):
    """Each is a list of those that may take its place."""
    yield []
    if isinstance(statement, Branch):
        yield from ([arm] for arm in (statement.then, statement.otherwise) if arm)
    elif match := re.fullmatch(r"(\w+) = .*?\b([xys]|t\d+)\b.*", statement):
        yield from ([plain] for plain in {f"{match[1]} = {match[2]}"} - {statement})


def simpler(program):
    for field in ("calls", "results"):
        items = getattr(program, field)
        yield from (replace(program, **{field: without(items, i)}) for i in range(len(items)) if len(items) > 1)
    for i, statement in reversed(list(enumerate(program.statements))):
        for others in simpler_statements(statement):
            yield replace(program, statements=without(program.statements, i, *others))
    for plain in ({"values": "plain"}, {"layout": "dense"}):
        yield replace(program, calls=tuple(replace(call, **plain) for call in program.calls))


@torch.no_grad()
def shrink(program, failure, judge):
    """`judge` gives a program's failure, or None. Returns the least program found, and its failure."""
    tried = {program}
    while True:
        for candidate in simpler(program):
            if candidate in tried:
                continue
            tried.add(candidate)
            if defined.run(candidate) and (found := judge(candidate)) and found.kind == failure.kind:
                program, failure = candidate, found
                break
        else:
            return program, failure
