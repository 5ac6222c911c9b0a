"""Run a method of `tissue_peers.py` in its own environment, which uv sets up."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from nenomimo.core.kernels.jit import Array

QUICK = ("nipy", "scikit-learn", "multi-Otsu")
SLOW = ("Atropos", "N4 + Atropos", "denoising + N4 + multi-Otsu", "dipy")
_SCRIPT = Path(__file__).with_name("tissue_peers.py")


def run(name: str, image: Array, mask: Array, repeats: int = 1) -> tuple[Array, float]:
    """Its labels, and its seconds, which leave out starting Python and loading the peer."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "exchange.npz")
        np.savez(path, image=image, mask=mask)
        command = [sys.executable, "-m", "uv", "run", "-q", "--script", _SCRIPT]
        subprocess.run([*command, name, path, str(repeats)], check=True)
        with np.load(path) as found:
            return found["labels"], float(found["seconds"])
