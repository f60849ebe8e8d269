"""The estimators behave as scikit-learn's own do."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import unbraid

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.DataWarning")


@parametrize_with_checks([unbraid.ICA(), unbraid.OnlineICA(), unbraid.Classifier()])
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # One check skips itself without this.
    check(estimator)


def test_a_pipeline_is_searched_cloned_and_pickled():
    X, y = make_classification(600, 6, n_informative=4, weights=[0.9], class_sep=2, random_state=0)
    X, y = pd.DataFrame(X, columns=list("abcdef")), np.array(["common", "rare"])[y]
    pipeline = make_pipeline(unbraid.ICA(), unbraid.Classifier()).set_output(transform="pandas")
    grid = {"ica__n_components": [1, 4], "classifier__balance": ["auto", "repeat"]}
    search = GridSearchCV(pipeline, grid, scoring="balanced_accuracy", cv=3).fit(X, y)

    best = search.best_estimator_
    assert search.best_params_["ica__n_components"] == 4 and search.best_score_ > 0.85
    assert list(best[-1].feature_names_in_) == ["ica0", "ica1", "ica2", "ica3"]
    for copy in (pickle.loads(pickle.dumps(best)), clone(best).fit(X, y)):
        np.testing.assert_array_equal(copy.predict_proba(X), best.predict_proba(X))
