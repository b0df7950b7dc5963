"""Every example in docs/start and docs/guides runs as written, and prints what its page shows.

manual_pages.py has the conventions. `scripts/test --update-expected tests/docs` rewrites the outputs that differ.
install.md is run by tests/install.
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

import manual_pages
from gpu.devices import need_toolkit
from manual_pages import outputs_agree, read_examples

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["TENON_BUILD_DIR"])
PAGES = sorted({*ROOT.glob("docs/start/*.md"), *ROOT.glob("docs/guides/*.md")} - {ROOT / "docs/start/install.md"})
# The suite whose environment has what the page needs. Other pages are in the default suite.
SUITES = dict.fromkeys(["first-model", "pytorch", "keras", "mxnet", "ray"], pytest.mark.frameworks)
SUITES |= {"gpu": pytest.mark.gpu, "text-generation": pytest.mark.slow}
# In a page, `pip install NAME...` only checks that the suite's environment has those packages.
PIP = """
import importlib.metadata, sys
assert sys.argv[1] == "install"
for name in sys.argv[2:]:
    importlib.metadata.distribution(name.partition("[")[0])
"""
# The page finds Ray running, as it would on a cluster.
ON_LOCAL_RAY = """
import sys, local_ray, manual_pages
with local_ray.local_ray(cores=2):
    manual_pages.run_page(*sys.argv[1:])
"""


def link(folder, targets):
    folder.mkdir(parents=True)
    for name, target in targets.items():
        (folder / name).symlink_to(target)
    return folder


def installed(folder, python, command):
    """An environment as `pip install` leaves it: `tenon` is on the path, and the package has the C library's files."""
    package = {path.name: path for path in (ROOT / "python" / "tenon").iterdir()}
    link(folder / "site" / "tenon", package | {"include": ROOT / "include", "lib": BUILD})
    (folder / "bin").mkdir()
    for name, words in {"python": python, "pip": [*python, "-c", PIP], "tenon": command}.items():
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return os.environ | {
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f"{folder / 'site'}{os.pathsep}{os.environ['PYTHONPATH']}",
        "KERAS_BACKEND": os.environ.get("KERAS_BACKEND", "torch"),
    }


def update(page, wrong):
    text = page.read_text()
    for example, printed in reversed(wrong):
        assert example.shown_at, f"{page}:{example.line}: add a text block for this output:\n{printed}"
        text = text[: example.shown_at[0]] + printed + text[example.shown_at[1] :]
    page.write_text(text)


@pytest.mark.parametrize("page", [pytest.param(page, id=page.stem, marks=SUITES.get(page.stem, ())) for page in PAGES])
def test_page(page, python_command, tenon_command, tmp_path):
    examples, python = read_examples(page), python_command
    if page.stem == "gpu":
        need_toolkit()
    if page.stem == "mxnet":
        python = [os.environ.get("TENON_MXNET_PYTHON") or pytest.fail("run scripts/test --frameworks")]
    # The built command starts faster than pip's, but cannot do what needs Python.
    needs_python = any(words in example.code for example in examples for words in ("--trust", "tenon generate"))
    command = [*python, "-m", "tenon"] if needs_python else [tenon_command]
    runner = ["-c", ON_LOCAL_RAY] if page.stem == "ray" else [manual_pages.__file__]

    clone = link(tmp_path / "clone", {name: ROOT / name for name in ("bench", "examples", "scripts")})
    results = tmp_path / "results.json"
    subprocess.run([*python, *runner, page, results], cwd=clone, env=installed(tmp_path, python, command), check=True)

    outputs = zip(examples, json.loads(results.read_text()), strict=True)
    wrong = [(each, printed) for each, printed in outputs if not outputs_agree(each.shown, printed, each.measured)]
    if wrong and os.environ.get("TENON_UPDATE_EXPECTED") == "1":
        update(page, wrong)
    elif wrong:
        reports = (f"{page}:{each.line} shows\n{each.shown}but prints\n{printed}" for each, printed in wrong)
        pytest.fail("\n".join(reports), pytrace=False)


def test_every_python_example_is_run_by_a_page():
    code = "".join(example.code for page in PAGES for example in read_examples(page))
    assert [path.name for path in (ROOT / "examples").glob("*.py") if f"python examples/{path.name}" not in code] == []


@pytest.mark.parametrize(
    ("shown", "printed", "agree"),
    [
        ("score 0.512", "score  0.513", True),
        ("score 0.512", "score 0.514", False),
        ("score 0.5", "score 0.58", False),
        ("class 281", "class 282", False),
        ("a cat", "a dog", False),
        ("for avx512 in 1.2 s", "for avx2 in 870 ms", True),
        ("first\n...\nlast", "first\nsecond\nthird\nlast", True),
        ("first\n...\nlast", "first\nsecond", False),
        ("", "anything", False),
    ],
)
def test_what_counts_as_the_same_output(shown, printed, agree):
    assert outputs_agree(shown, printed) == agree


def test_measurements_keep_their_labels():
    assert outputs_agree("median 3 GB/s", "median 800 MB/s", measured=True)
    assert outputs_agree("steps\n0 pad\nall", "steps\n0 conv\n1 pool\nall", measured=True)
    assert not outputs_agree("median 3 GB/s", "mean 3 GB/s", measured=True)
