"""Keeps whole compiled models between processes, so that a second start needs no export and no compiler."""

import json
from collections.abc import Mapping
from ctypes import byref, c_void_p
from typing import Any

from tenon._binding.library import c, call, encode, find_library, take_text
from tenon._compiler.job import make_options


def cache_path(identity: Any, options: Mapping[str, Any]) -> str | None:
    """The file for a model, which may not exist yet, or None if there is no cache.

    `identity` must tell the source from every other, and be fit for JSON, as the compile options must.
    """
    library = find_library().stat()  # another build of one version may generate other code
    key = json.dumps([identity, options, library.st_size, library.st_mtime_ns], sort_keys=True)
    path = c_void_p()
    call(c.cache_path, make_options(**options), encode(key), byref(path))
    return take_text(path) or None
