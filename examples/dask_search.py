"""Run a scikit-learn grid search over a Classifier on Dask.

    python examples/dask_search.py table.csv --label COLUMN

The table needs no preparation. On a cluster, pass --scheduler.
"""

import argparse

import joblib
import pandas as pd
from dask.distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import unbraid

GRID = {"balance": ["auto", "repeat", "none"], "hidden": [None, (16,)]}


def main() -> None:
    parser = argparse.ArgumentParser(description="Search a classifier's settings.")
    parser.add_argument("table")
    parser.add_argument("--label", default="label")
    parser.add_argument("--scheduler", help="the address of a running Dask scheduler")
    options = parser.parse_args()
    table = pd.read_csv(options.table)
    labels = table.pop(options.label)

    # Dask runs one fit on each core, so each fit keeps to one thread.
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(
        unbraid.Classifier(n_jobs=1), GRID, scoring="balanced_accuracy", cv=folds, n_jobs=-1
    )
    cluster = options.scheduler or LocalCluster(host="127.0.0.1", dashboard_address=None)
    with Client(cluster), joblib.parallel_config(backend="dask"):
        search.fit(table, labels)
    print(f"balanced accuracy {search.best_score_:.3f} with {search.best_params_}")


if __name__ == "__main__":
    main()
