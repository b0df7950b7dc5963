"""What an artifact promises to those who ship it: the same bytes, few needs, a small size, and variants."""

import os
import re
import shutil

import numpy as np
import onnx
import pytest

import tenon
from artifact import samples
from artifact.harness import BUILD, call
from onnx_cases import Cases, ints
from schedule.harness import read_steps
from support import assert_close, random, reference, runnable_targets

uninstrumented = pytest.mark.skipif("TENON_CFLAGS" in os.environ, reason="other flags change sizes and needs")


def check_artifact(path, cases):
    model = tenon.load(path)
    for feed in cases.feeds():
        for name, expected in reference(cases.model(), feed).items():
            assert_close(model.run(feed)[name], expected, label=name)


def needed_libraries(path):
    return set(re.findall(r"NEEDED.*\[lib(\w+)\.so", call("readelf", "-d", path)))


def weight_bytes(path):
    return int(re.search(r"\.tenon\.weights +\w+ +\w+ +\w+ +(\w+)", call("readelf", "-SW", path))[1], 16)


def entries(path):
    return re.findall(r"tenon_entry_\d+", call("nm", "-D", "--defined-only", path))


@uninstrumented
def test_a_small_cnn_is_reproducible_small_and_survives_strip(tenon_command, tmp_path):
    cases, made = samples.small_cnn(), []
    # A cold cache, the same one warm, and another cold one with one core.
    for folder, cache, prefix in ("a", "one", []), ("b/c d", "one", []), ("e", "two", ["taskset", "-c", "0"]):
        place = tmp_path / folder
        place.mkdir(parents=True)
        onnx.save(cases.model(), place / f"{len(made)}.onnx")
        environment = os.environ | {"TENON_CACHE_DIR": str(tmp_path / cache), "TMPDIR": str(place)}
        prefix = [word.replace("0", str(min(os.sched_getaffinity(0)))) for word in prefix]
        arguments = ["compile", f"{len(made)}.onnx", "-o", f"{len(made)}.so", "--target", "llvm -mcpu=all"]
        call(*prefix, tenon_command, *arguments, cwd=place, env=environment)
        made.append(place / f"{len(made)}.so")
    assert len({path.read_bytes() for path in made}) == 1
    path = made[0]
    assert needed_libraries(path) <= {"c", "m"}
    assert path.stat().st_size - weight_bytes(path) < 250_000
    call("strip", path)
    check_artifact(path, cases)


@uninstrumented
def test_the_runtime_is_small_and_needs_only_libc(tmp_path):
    library = shutil.copy(BUILD / "libtenon_runtime.so", tmp_path)
    call("strip", library)
    assert os.path.getsize(library) < 100_000
    assert needed_libraries(library) <= {"c", "m", "dl", "pthread"}


def test_the_best_variant_runs_and_shows_its_own_steps(tmp_path):
    cases = samples.small_cnn()
    best = runnable_targets()[-1].replace("skylake-avx512", "x86-64-v4")
    tenon.compile_to_file(cases.model(), tmp_path / "all.so", target="llvm -mcpu=all")
    tenon.compile_to_file(cases.model(), tmp_path / "best.so", target=best)
    assert read_steps(tmp_path / "all.so") == read_steps(tmp_path / "best.so")
    assert len(entries(tmp_path / "all.so")) == (3 if os.uname().machine == "x86_64" else 1)


def test_variants_share_equal_weights_and_keep_unequal_ones(tmp_path):
    cases, table = Cases(), random(1000, 64)
    twin = table.copy()
    twin[-1, -1] += 1
    rows = cases.input(ints(0, 999))
    cases.add("Gather", table, rows)
    cases.add("Gather", twin, rows)
    cases.add("Gather", np.flip(table, 0).copy(), rows)
    tenon.compile_to_file(cases.model(), tmp_path / "model.so", target="llvm -mcpu=all")
    assert weight_bytes(tmp_path / "model.so") == 3 * table.nbytes
    check_artifact(tmp_path / "model.so", cases)
