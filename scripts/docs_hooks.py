"""MkDocs hooks that let the manual's links be relative paths in the repository, and still work in the site."""

import os
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
ROOT_PAGES = ("CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md")
# Code comes first, so that text in it which looks like a link is left alone.
CODE_OR_LINK = re.compile(
    r"^ *```.*?^ *```|`[^`\n]*`|\[(?P<text>[^\[\]]*)\]\((?P<path>[^\s():#]+)(?P<anchor>#[^\s()]*)?\)",
    re.DOTALL | re.MULTILINE,
)


def on_files(files: Any, config: Any) -> Any:
    """Adds the pages at the repository's root to the root of the site."""
    for name in ROOT_PAGES:
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Points each link at its target's place in the site. A link to a source file becomes that file's path."""
    folder_in_repository = Path(page.file.abs_src_path).parent
    folder_in_site = (DOCS / page.file.src_uri).parent

    def adapt(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        text, target = match["text"], (folder_in_repository / match["path"]).resolve()
        if not target.exists() or not target.is_relative_to(ROOT):
            return match[0]  # MkDocs reports it
        name = target.relative_to(ROOT).as_posix()
        if name in ROOT_PAGES:
            target = DOCS / name
        if target.is_relative_to(DOCS):
            return f"[{text}]({os.path.relpath(target, folder_in_site)}{match['anchor'] or ''})"
        return text if name in text else f"{text} (`{name}`)"

    return CODE_OR_LINK.sub(adapt, markdown)
