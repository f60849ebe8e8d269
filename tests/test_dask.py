"""The examples, on a real cluster of worker processes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster

import unbraid

EXAMPLES = Path(__file__).parents[1] / "examples"


def example(name, *arguments):
    line = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(line, capture_output=True, text=True, timeout=180)


def test_one_bad_recording_does_not_lose_the_others(mixture, tmp_path):
    for n in (2, 3, 4):
        unbraid.write(tmp_path / f"{n}.edf", unbraid.Recording(mixture[2][:, :n], 100.0))
    (tmp_path / "0.edf").write_text("damaged")
    done = example("dask_study.py", tmp_path, results := tmp_path / "results")
    assert done.returncode == 1 and "3 fitted, 1 failed" in done.stdout, done.stderr

    summary = pd.read_csv(results / "summary.csv").sort_values("recording")
    assert summary["components"].tolist()[1:] == [2, 3, 4]
    assert summary["error"].iloc[0].startswith("FormatError")
    here = unbraid.ICA().fit(unbraid.read(tmp_path / "4.edf"))
    np.testing.assert_array_equal(
        unbraid.load(results / "4.edf.model").components_, here.components_
    )


@pytest.mark.filterwarnings("ignore:Port .* is already in use")
def test_a_grid_search_runs_on_the_workers(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc"))
    table.assign(label=np.where(table["a"] > 1.3, "rare", "common")).to_csv(
        tmp_path / "t.csv", index=False
    )
    cluster = LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        done = example(
            "dask_search.py", tmp_path / "t.csv", "--scheduler", cluster.scheduler_address
        )
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[2]) > 0.9 and sum(executed.values()) > 0
