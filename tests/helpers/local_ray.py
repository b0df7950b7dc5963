"""Starts a Ray instance that talks to nothing but this machine."""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def local_ray(cores):
    """Yields the `ray` module. Its workers have no C compiler."""
    # Sockets are made in the folder, so its path must be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Even so, Ray asks the clouds' metadata servers where it is, unless this file in the home folder says.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        patch.setenv("HOME", folder)
        # On any system, this makes Ray take the loopback address and not look up its route to a public one.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        assert "ray" not in sys.modules, "Ray reads its settings when it is imported"
        import ray

        patch.setenv("TENON_CC", "no-compiler-on-workers")
        ray.init(
            address="local",
            num_cpus=cores,
            num_gpus=0,
            resources={"TPU": 0},  # one that is found is looked up in the metadata too
            object_store_memory=128 << 20,
            include_dashboard=False,
            _temp_dir=folder,
        )
        patch.delenv("TENON_CC")
        ray.data.DataContext.get_current().enable_progress_bars = False
        try:
            yield ray
        finally:
            ray.shutdown()
