"""The paths and the C API's names that the manual mentions exist, and its picture of the tree has every folder."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in (*ROOT.glob("docs/**/*.md"), ROOT / "README.md", ROOT / "CONTRIBUTING.md")}


def mentions(pattern):
    return {(path.name, name) for path, text in PAGES.items() for name in re.findall(pattern, text)}


def test_paths_exist():
    paths = mentions(r"(?<![\w/.-])(?:src|python/tenon|tests|scripts|bench|cmake|examples|include/tenon)/[\w/.-]*\w")
    assert len(paths) > 50
    assert {(page, path) for page, path in paths if not (ROOT / path).exists()} == set()


def test_the_c_api_has_the_names_that_users_are_given():
    declared = set(re.findall(r"\w+", "".join(path.read_text() for path in ROOT.glob("include/tenon/*.h"))))
    names = mentions(r"\b(tenon_\w+)[`(]")
    assert len(names) > 50
    assert {name for _, name in names} - declared == {"tenon_command"}  # a pytest fixture


def test_the_tree_names_every_folder():
    tree = PAGES[ROOT / "docs/internals/architecture.md"].split("## The tree")[1].split("```")[1]
    parents = (
        path.parent for glob in ("src/*/*.[ch]", "src/*/*/*.[ch]", "python/tenon/*/*.py") for path in ROOT.glob(glob)
    )
    assert {folder.name for folder in parents} - set(re.findall(r"(\w+)/", tree)) == set()
