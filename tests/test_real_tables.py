"""The default classifier on real tables, with scikit-learn's folds and measures."""

import json

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold

from unbraid import Classifier


def measures(y, said, shares):
    classes, counts = np.unique(y, return_counts=True)
    judged = [counts.argmin()] if len(classes) == 2 else range(len(classes))
    precisions = [average_precision_score(y == classes[k], shares[:, k]) for k in judged]
    return balanced_accuracy_score(y, said), np.mean(precisions)


def cross_validated(path):
    table = pd.read_csv(path, na_values="?")
    y, scores = table.pop("label").to_numpy(), []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(table, y):
        model, rows = Classifier().fit(table.iloc[train], y[train]), table.iloc[test]
        scores.append(measures(y[test], model.predict(rows), model.predict_proba(rows)))
    return np.mean(scores, axis=0)


def test_nine_tables_without_tuning(data):
    scores = {path.stem: cross_validated(path) for path in (data / "tables").glob("*.csv")}
    assert len(scores) == 9
    balanced, precision = np.mean(list(scores.values()), axis=0)
    # A little under the published figures, since another instruction set rounds differently.
    assert balanced >= 0.86
    assert precision >= 0.69
    raw = cross_validated(data / "formats" / "hypothyroid_raw.csv")
    assert raw[0] >= scores["hypothyroid"][0] - 0.01


def test_the_commands_measures_are_scikit_learns(data, command, tmp_path):
    table, model, answers = data / "tables" / "yeast.csv", tmp_path / "model", tmp_path / "p.csv"
    command("train", table, "-o", model)
    command("predict", model, table, "-o", answers)
    found = json.loads(command("evaluate", table, "--model", model, "--json"))
    said = pd.read_csv(answers)
    expected = measures(pd.read_csv(table)["label"], said.pop("label"), said.to_numpy())
    np.testing.assert_allclose([found["balanced_accuracy"], found["average_precision"]], expected)
