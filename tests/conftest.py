import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and tables."""
    if not os.environ.get("UNBRAID_DATA"):
        pytest.skip("set UNBRAID_DATA to run the tests on real data")
    return Path(os.environ["UNBRAID_DATA"])


@pytest.fixture(scope="session")
def command():
    """Runs the command that the Python package provides, and returns its standard output."""

    def run(*arguments, status=0):
        line = [sys.executable, "-m", "unbraid", *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stdout

    return run


@pytest.fixture
def mixture():
    """Four independent sources, a mixing matrix, and the channels that they make."""
    random = np.random.default_rng(0)
    sources = np.hstack([random.laplace(size=(6000, 2)), random.uniform(-2, 2, size=(6000, 2))])
    mixing = random.uniform(-1, 1, size=(4, 4)) + np.eye(4)
    return sources, mixing, sources @ mixing.T + [1, -2, 3, 0]
