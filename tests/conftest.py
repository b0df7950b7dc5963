"""What every test folder shares: the checkout's package, the built command and one cache of compiled code."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TENON_BUILD_DIR", ROOT / "build")).resolve()
SOURCES = [str(ROOT / "python"), str(ROOT / "tests"), str(ROOT / "tests" / "helpers"), str(ROOT / "bench")]

# Set in the environment as well, so that the processes a test starts see the same package, build and cache.
sys.path[:0] = SOURCES
os.environ["PYTHONPATH"] = os.pathsep.join(SOURCES)
os.environ["TENON_BUILD_DIR"] = str(BUILD)
os.environ["TENON_CACHE_DIR"] = str(BUILD / "test-cache")
os.environ["TENON_ZIG"] = ""  # so that no test depends on whether the `ziglang` package is installed
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytest.register_assert_rewrite("support")
pytest_plugins = ["command_fixtures"]


@pytest.fixture(scope="session", autouse=True)
def python_command():
    """The arguments that start a Python which can import tenon, as a list.

    Under the sanitizers only Python needs their runtime preloaded and its leaks ignored. Those settings move from the
    environment to this command, so that the C compiler runs at full speed and `tenon` is checked for leaks.
    """
    settings = [f"{name}={os.environ.pop(name)}" for name in ("LD_PRELOAD", "LSAN_OPTIONS") if name in os.environ]
    return ["env", *settings, sys.executable]


@pytest.fixture(params=["python", "c"])
def either_codecs(request):
    """Runs a test with zip and JSON read by Python's libraries, as in the package, and by C's, as in the command."""
    from tenon._binding.library import CODECS, c

    c.set_codecs(CODECS if request.param == "python" else None)
    yield
    c.set_codecs(CODECS)


@pytest.fixture(scope="session")
def tenon_command():
    """The path of the built `tenon` command, as a string."""
    command = BUILD / "tenon"
    if not command.exists():
        pytest.fail(f"{command} is not built: run scripts/test, or set TENON_BUILD_DIR")
    return str(command)
