"""docs/reference/errors.md has an entry for each code in the source, and no others."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
CODE = r'"([a-z]+(?:-[a-z]+)+|usage|internal)"'
# A code is an argument that a message or a help follows, or else the value of a macro or of a variable named code.
USES = [rf'[(,]\s*{CODE},\s*(?:f?"|NULL|help|message|\w+\()', rf"(?:#define \w+|code =) {CODE}"]

SOURCE = "".join(path.read_text() for glob in ("src/**/*.[ch]", "python/**/*.py") for path in ROOT.glob(glob))
ENTRIES = re.findall(
    r"^\| `([a-z-]+)` \|", (ROOT / "docs/reference/errors.md").read_text().split("## Codes")[1], re.MULTILINE
)


def test_every_code_has_an_entry():
    used = {code for use in USES for code in re.findall(use, SOURCE)}
    assert len(used) > 60
    formats = {code for code in used if code.startswith("tenon-")}  # the first words of Tenon's own files
    packages = {code for code in used if code.endswith("-dev")}
    assert used - formats - packages - set(ENTRIES) == set()


def test_every_entry_is_a_code():
    built = {"unknown-output"}  # as f"unknown-{role}"
    assert [code for code in ENTRIES if f'"{code}"' not in SOURCE and code not in built] == []
    assert len(ENTRIES) == len(set(ENTRIES))
