"""Resizing and pooling where PyTorch's kernels depart from the plain formula, or work in integers."""

import itertools

import numpy as np
import pytest

import tenon

torch = pytest.importorskip("torch")
from torch_cases import Function, check_cases  # noqa: E402

F, Dim = torch.nn.functional, torch.export.Dim
pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")]


def resized(prepare=lambda x: x, **options):
    return lambda x: F.interpolate(prepare(x), **options)


def test_antialiasing_with_aligned_corners():
    cases = {
        f"{mode}_{number}": resized(mode=mode, antialias=True, align_corners=True, size=size)
        for mode in ("bilinear", "bicubic")
        for number, size in enumerate([(3, 20), (1, 4)])
    }
    feeds = [{"x": torch.randn(1, 2, *size)} for size in [(7, 9), (3, 33)]]
    check_cases(cases, *feeds, dynamic_shapes={"x": {2: Dim.AUTO, 3: Dim.AUTO}}, opt_level=0)


def test_a_scale_that_keeps_or_doubles_a_size():
    forms = {
        "row": (lambda x: x[0], 1.1),
        "image": (lambda x: x, (1.1, 2.1)),
        "wide": (lambda x: x.repeat(1, 1, 1, 15), (1.1, 2.007)),
        "last": (lambda x: x.repeat(1, 1, 1, 15).contiguous(memory_format=torch.channels_last), (1.1, 2.007)),
        "volume": (lambda x: x[None], (1.2, 1.1, 2.1)),
    }
    cases = {
        f"{name}_{mode}": resized(prepare, mode=mode, scale_factor=scale)
        for (name, (prepare, scale)), mode in itertools.product(forms.items(), ("nearest", "nearest-exact"))
    }
    cases |= {mode: resized(mode=mode, scale_factor=(1.1, 0.6)) for mode in ("bilinear", "bicubic")}
    feeds = [{"x": torch.randn(1, 4, height, 9)} for height in (13, 7)]
    check_cases(cases, *feeds, dynamic_shapes={"x": {2: Dim.AUTO}}, opt_level=0, tolerance=1e-4)


def test_bytes_saturate_after_each_axis():
    module = Function(lambda _, x: F.interpolate(x, (17, 20), mode="bicubic"))
    x = torch.randint(0, 2, (1, 3, 7, 9), dtype=torch.uint8) * 255
    found = tenon.compile(module, example_inputs=x, opt_level=0)(x.numpy())
    assert np.abs(found.astype(int) - module(x).numpy()).max() <= 1


def test_average_pools_of_integers_round_towards_zero():
    cases = {
        "padded": lambda i: F.avg_pool2d(i, 3, 2, 1),
        "inside": lambda i: F.avg_pool2d(i, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        "divisor": lambda i: F.avg_pool2d(i, 2, divisor_override=3),
        "volume": lambda i: F.avg_pool3d(i[None], (1, 2, 3)),
    }
    check_cases(cases, {"i": torch.randint(-20, 20, (1, 2, 7, 9))})
