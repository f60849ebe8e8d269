"""Separations saved by the first version must give the same sources in every later one."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

MODELS = Path(__file__).parent.parent / "crates" / "unbraid-io" / "tests" / "models"
SOURCES = {
    "separation": [[0.28085026, -0.5618336], [-0.9770652, 3.74879585], [0.77314149, -3.2337457]],
    "online": [[2.63719026, 0.21505133], [0.49752746, 0.08982419], [-0.56826413, 0.07486257]],
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_saved_separation_gives_its_sources(tmp_path, command, kind):
    mixtures, sources = tmp_path / "in.csv", tmp_path / "out.csv"
    mixtures.write_text("time,left,right\n0,2.5,-1\n0.01,1,0.25\n0.02,3,-2\n")
    command("separate", mixtures, "--model", MODELS / f"{kind}.model", "-o", sources)
    assert_allclose(np.loadtxt(sources, delimiter=",", skiprows=1)[:, 1:], SOURCES[kind], atol=1e-5)
