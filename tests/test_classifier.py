import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score

import unbraid
from unbraid import Classifier, Recording


@pytest.fixture
def table():
    """A raw table in which a rare class needs a number, a category and a flag to be found."""
    random = np.random.default_rng(0)
    level, flag = 1e4 * random.normal(size=2000), random.random(2000) < 0.5
    ward = random.choice(["north", "south", None], size=2000)
    y = np.where((level > 0) & flag & (ward == "north"), "sick", "well")
    noise = np.where(random.random(2000) < 0.2, np.nan, random.normal(size=2000))
    return pd.DataFrame({"level": level, "ward": ward, "flag": flag, "noise": noise}), y


def test_a_raw_table_is_learned_and_matched_by_name(table):
    X, y = table
    model = Classifier().fit(X[:1500], y[:1500])
    X, y = X[1500:], y[1500:]
    assert balanced_accuracy_score(y, model.predict(X)) > 0.95
    forms = [X[X.columns[::-1]].assign(extra=1), X.convert_dtypes(), X.astype({"ward": "category"})]
    for same in [*forms, X.astype(object), X.to_numpy(), pl.from_pandas(X)]:
        assert_array_equal(model.predict_proba(same), model.predict_proba(X))
    with pytest.raises(unbraid.InputError, match="ward"):
        model.predict(X.drop(columns="ward"))


def test_models_pass_between_python_and_the_command(table, command, tmp_path):
    X, y = table
    path, model, out = (tmp_path / name for name in ("table.csv", "model", "out.csv"))
    X.assign(label=y).to_csv(path, index=False)
    fitted = Classifier().fit(X, y)
    fitted.save(model)
    command("predict", model, path, "-o", out)
    predicted = pd.read_csv(out)
    assert_array_equal(predicted.iloc[:, -3], fitted.predict(X))
    assert_allclose(predicted.iloc[:, -2:], fitted.predict_proba(X), atol=1e-4)

    command("train", path, "--label", "label", "-o", model)
    assert_allclose(unbraid.load(model).predict_proba(X), fitted.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    "classes", [[2, 10], [False, True], [1.0, 2.0], ["01", "1"], ["A b", "a b"]]
)
def test_classes_keep_their_type_through_a_file(classes, tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = Classifier(max_epochs=5).fit(X, np.array(classes)[(X[:, 0] > 0).astype(int)])
    model.save(tmp_path / "model")
    loaded = unbraid.load(tmp_path / "model")
    assert repr(loaded.classes_.tolist()) == repr(classes)
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_the_time_delay_network_takes_stacks_ragged_lists_and_clips():
    random = np.random.default_rng(0)
    y = np.arange(60) % 4 == 0
    stack = random.normal(size=(60, 30, 4)).astype(np.float32)
    stack[y, 10:15, 1] += 4
    ragged = [frames[: 20 + n % 10] for n, frames in enumerate(stack)]
    tones = np.sin(np.outer(np.where(y, 0.9, 0.3), np.arange(2000))) + random.normal(
        size=(60, 2000)
    )
    for X in (stack, ragged, [Recording(tone, 8000.0) for tone in tones]):
        model = Classifier("tdnn", max_epochs=60).fit(X[:40], y[:40])
        assert_array_equal(model.predict(X[40:]), y[40:])


def test_a_pattern_is_found_at_any_time_by_default():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 60, 3)), np.arange(300) % 4 == 0
    for frames in X[::4]:
        frames[random.integers(56) :][:4, 1] += [4, -4, 4, -4]
    assert Classifier().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.97
    assert Classifier("mlp").fit(X[:200], y[:200]).score(X[200:], y[200:]) < 0.9


def test_clips_may_be_paths_or_one_recording(tmp_path):
    y, paths = np.arange(12) % 2, [tmp_path / f"{n}.wav" for n in range(12)]
    for n, path in enumerate(paths):
        tone = np.sin((0.3 + 0.6 * y[n] + n / 500) * np.arange(2000)) / 2
        unbraid.write(path, Recording(tone, 8000.0))
    model = Classifier("tdnn").fit(paths[:10], y[:10])
    assert_array_equal(model.predict([str(path) for path in paths[10:]]), [0, 1])
    assert_array_equal(model.predict(unbraid.read(paths[11])), [1])


def test_the_papers_recipe_warns_when_it_misses_its_target(table):
    with pytest.warns(ConvergenceWarning):
        model = Classifier(balance="bisector", recipe="paper", max_epochs=3).fit(*table)
    assert (model.n_epochs_, model.converged_) == (3, False)


def test_bad_labels_are_input_errors(table):
    X, y = table
    gap = pd.Series(y).mask(np.arange(len(y)) == 5)
    for bad, message in [(y[:10], "10 labels"), (np.zeros(len(y), int), "one class"), (gap, "NaN")]:
        with pytest.raises(unbraid.InputError, match=message):
            Classifier().fit(X, bad)
