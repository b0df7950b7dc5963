"""Runs the `tenon` command in a test's own folder."""

import os
import subprocess

import pytest


@pytest.fixture
def run(tenon_command, tmp_path):
    def finished(*words, **settings):
        return subprocess.run(
            [tenon_command, *words],
            cwd=tmp_path,
            env=os.environ | settings,
            capture_output=True,
            text=True,
            check=False,
        )

    return finished
