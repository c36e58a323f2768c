"""A throwaway kernel. It has a file to itself because Warp compiles all the kernels of a file together."""

import importlib
import tempfile

wp = importlib.import_module("warp")


def _throwaway(scale: float) -> None:
    wp.sin(scale)


def run() -> None:
    wp.init()
    kept = wp.config.kernel_cache_dir
    with tempfile.TemporaryDirectory() as wp.config.kernel_cache_dir:  # Empty, so that the native compiler runs.
        wp.launch(wp.kernel(_throwaway), dim=1, inputs=[3.0])
    wp.config.kernel_cache_dir = kept
