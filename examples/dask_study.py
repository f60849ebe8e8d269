"""Separate every recording in a folder, side by side on Dask.

    python examples/dask_study.py recordings/ results/ --pattern '*.edf'

Each recording gets a model in the results folder, and a row in its summary.csv. One that fails
gets its error there instead, and costs the others nothing. On a cluster, pass --scheduler and use
folders that all workers can reach.
"""

import argparse
import csv
import sys
from pathlib import Path

from dask.distributed import Client, LocalCluster, as_completed

import unbraid

FIELDS = ["recording", "components", "converged", "notes", "error"]


def fit(recording: Path, results: Path) -> dict[str, object]:
    # Dask runs one recording on each core, so each fit keeps to one thread.
    ica = unbraid.ICA(n_jobs=1).fit(unbraid.read(recording))
    ica.save(results / f"{recording.name}.model")
    return {
        "components": ica.n_components_,
        "converged": ica.converged_,
        "notes": " ".join(ica.notes_),
    }


def study(client: Client, recordings: list[Path], results: Path) -> int:
    """Write each recording's row as soon as it is done, and return the number that failed."""
    futures = client.map(fit, recordings, results=results, pure=False)
    names, failed = dict(zip(futures, recordings, strict=True)), 0
    with open(results / "summary.csv", "w", newline="", encoding="utf-8", buffering=1) as file:
        summary = csv.DictWriter(file, FIELDS)
        summary.writeheader()
        for future in as_completed(futures):
            try:
                row = future.result()
            except Exception as error:  # This also covers a worker that died on the recording.
                row, failed = {"error": f"{type(error).__name__}: {error}"}, failed + 1
            summary.writerow({"recording": names[future].resolve(), **row})
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description="Separate every recording in a folder.")
    parser.add_argument("recordings", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--pattern", default="*.edf")
    parser.add_argument("--scheduler", help="the address of a running Dask scheduler")
    options = parser.parse_args()
    recordings = sorted(options.recordings.resolve().glob(options.pattern))
    if not recordings:
        sys.exit(f"no file in {options.recordings} matches {options.pattern}")
    options.results.mkdir(parents=True, exist_ok=True)

    cluster = options.scheduler or LocalCluster(host="127.0.0.1", dashboard_address=None)
    with Client(cluster) as client:
        failed = study(client, recordings, options.results.resolve())
    print(
        f"{len(recordings) - failed} fitted, {failed} failed; see {options.results / 'summary.csv'}"
    )
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
