"""Runs many small PyTorch expressions through one compilation, and compares each with PyTorch."""

import io

import numpy as np
import torch
from torch.utils import _pytree as pytree

import tenon
from support import assert_close


class Cases(torch.nn.Module):
    """Each case is a function, or a module paired with one that calls it. Its parameters name the inputs it takes."""

    def __init__(self, cases):
        super().__init__()
        self.cases = cases
        self.owned = torch.nn.ModuleDict({name: case[0] for name, case in cases.items() if isinstance(case, tuple)})

    def forward(self, inputs):
        results = {}
        for name, case in self.cases.items():
            function, own = (case[1], [self.owned[name]]) if isinstance(case, tuple) else (case, [])
            parameters = function.__code__.co_varnames[len(own) : function.__code__.co_argcount]
            results[name] = tuple(pytree.tree_leaves(function(*own, *(inputs[key] for key in parameters))))
        return results


class Function(torch.nn.Module):
    """Makes a module of `function(self, x)` and its attributes."""

    def __init__(self, function, **attributes):
        super().__init__()
        self.function = function
        for name, value in attributes.items():
            setattr(self, name, value)
        self.eval()

    def forward(self, x):
        return self.function(self, x)


def as_array(value):
    if isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16:
        value = value.float()
    return np.asarray(value)


def check_cases(cases, *feeds, dynamic_shapes=None, decompose=False, opt_level=3, tolerance=1e-5):
    """Exports with the first of `feeds`, and runs them all. No operator may be left to PyTorch's decompositions."""
    module = Cases(cases).eval()
    axes = dynamic_shapes and ({name: dynamic_shapes.get(name) for name in feeds[0]},)
    with torch.no_grad():
        program = torch.export.export(module, (feeds[0],), dynamic_shapes=axes)
    model = tenon.compile(saved(program.run_decompositions() if decompose else program), opt_level=opt_level)
    faults = []
    for inputs in feeds:
        actual = model.run([tensor.numpy() for tensor in inputs.values()])
        with torch.no_grad():
            expected = {f"{name}_{i}": y for name, ys in module(inputs).items() for i, y in enumerate(ys)}
        assert list(actual) == list(expected)
        for name, wanted in expected.items():
            found = actual[name].astype(np.float32) if actual[name].dtype.name == "bfloat16" else actual[name]
            is_narrow = getattr(wanted, "dtype", None) in (torch.float16, torch.bfloat16)
            try:
                assert_close(found, as_array(wanted), 1e-2 if is_narrow else tolerance, name)
            except AssertionError as error:
                faults.append(f"{name}: {' '.join(str(error).split())[:300]}")
    assert not faults, "\n".join(faults)


def saved(program):
    archive = io.BytesIO()
    torch.export.save(program, archive)
    return archive.getvalue()
