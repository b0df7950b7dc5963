"""`tvm.contrib.download`."""

import os
import urllib.request
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path

from tenon._binding.error import TenonError
from tenon._binding.files import write_file
from tenon.tvm._absent import absent_members

__getattr__ = absent_members(__name__)

TEST_DATA_ROOT_PATH = Path(os.environ.get("TEST_DATA_ROOT_PATH", Path.home() / ".tvm_test_data"))


def download(
    url: str, path: str | os.PathLike[str], overwrite: bool = False, size_compare: bool = False, retries: int = 3
) -> None:
    """The file appears whole or not at all."""
    if os.path.isfile(path) and not overwrite:
        return
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            contents = response.read()
    except (OSError, ValueError, HTTPException) as error:
        raise TenonError(
            "unreadable-file", f"cannot download {url}: {error}", f"fetch it by other means to {os.fsdecode(path)!r}"
        ) from None
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_file(path, contents)


def download_testdata(
    url: str, relpath: str, module: str | Sequence[str] | None = None, overwrite: bool = False
) -> str:
    path = TEST_DATA_ROOT_PATH.joinpath(*([module] if isinstance(module, str) else module or ()), relpath)
    download(url, path, overwrite)
    return str(path)
