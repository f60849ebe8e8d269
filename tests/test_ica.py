import html
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import unbraid
from unbraid import ICA, Recording, metrics

NAMES = ["Fp1", "Cz", "O1", "O2"]


def unaligned(X):
    records = np.zeros(len(X), dtype=[("flag", "u1"), ("values", "f8", X.shape[1])])
    records["values"] = X
    return records["values"]


@pytest.mark.parametrize("method", ["auto", "fastica", "picard"])
def test_sources_are_recovered_and_add_up_to_the_channels(mixture, method):
    _, mixing, X = mixture
    ica = ICA(method=method).fit(X)
    sources = ica.transform(X)
    assert ica.converged_ and metrics.amari_index(ica.components_ @ mixing) < 0.02
    assert_allclose(sources, (X - ica.mean_) @ ica.components_.T, atol=1e-9)
    assert_allclose(ica.inverse_transform(sources), X, atol=1e-9)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        unaligned,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        lambda X: X.astype(">f8"),
        np.ndarray.tolist,
        pd.DataFrame,
        lambda X: pd.DataFrame(X, columns=NAMES).astype("Float64"),
        lambda X: pl.DataFrame(X, schema=NAMES),
    ],
)
def test_every_container_gives_the_same_sources(mixture, layout):
    X = mixture[2]
    assert_allclose(ICA().fit_transform(layout(X)), ICA().fit_transform(X), atol=1e-3)


def test_masked_and_missing_samples_are_left_out_and_stay_missing(mixture):
    _, mixing, X = mixture
    X[100:110, 2] = 999
    with pytest.warns(unbraid.DataWarning, match="Missing samples"):
        ica = ICA().fit(masked := np.ma.masked_equal(X, 999))
    assert ica.left_out_ == [(100, 110)] and metrics.amari_index(ica.components_ @ mixing) < 0.02
    assert_array_equal(np.isnan(ica.transform(masked)).all(axis=1).nonzero()[0], range(100, 110))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_named_channels_are_matched_and_other_columns_are_carried_along(mixture, frame):
    X = mixture[2]
    others = {"time": np.arange(len(X)) / 100, "Trigger": np.arange(len(X)) % 2}
    columns = others | dict(zip(NAMES, X.T, strict=True))
    with pytest.warns(unbraid.DataWarning, match="time, Trigger"):
        ica = ICA().fit(frame(columns))
    assert list(ica.feature_names_in_) == NAMES

    shuffled = frame(dict(reversed(columns.items())))
    assert_allclose(ica.transform(shuffled), ica.transform(X))
    cleaned = ica.remove(shuffled, [1])
    assert type(cleaned) is frame and list(cleaned.columns) == list(shuffled.columns)
    assert_allclose(cleaned[NAMES], ica.remove(X, [1]))
    assert_array_equal(cleaned["Trigger"], others["Trigger"])
    assert_array_equal(shuffled[NAMES], X)
    with pytest.raises(unbraid.InputError, match="Cz"):
        ica.transform(shuffled[["Fp1", "O1", "O2"]])


def test_components_are_removed_by_number_and_by_likeness(mixture):
    sources, mixing, X = mixture
    recording = Recording(
        np.c_[X, sources[:, 0]], 100.0, [*NAMES, "EOG"], annotations=[(1, 0, "a")]
    )
    ica = ICA().fit(recording.pick(NAMES))
    assert_array_equal(ica.remove(X), X)

    cleaned = ica.remove(recording, like="eog")
    expected = X - np.outer(sources[:, 0] - sources[:, 0].mean(), mixing[:, 0])
    assert np.std(cleaned.data[:, :4] - expected) < 0.05 * np.std(X - expected)
    assert_array_equal(cleaned.data[:, 4], sources[:, 0])
    assert (cleaned.labels, cleaned.annotations) == (recording.labels, recording.annotations)
    [number] = ica.find_like(X.astype(np.float32), sources[:, 0])
    assert_allclose(ica.remove(X, number), cleaned.data[:, :4])


@pytest.mark.filterwarnings("ignore::unbraid.DataWarning")
def test_blinks_are_removed_as_the_command_removes_them(data, command, tmp_path):
    eeg = unbraid.read(path := data / "eeg/S001R03.edf")
    ica = ICA(method="picard").fit(eeg)
    cleaned = ica.remove(eeg, blinks=True)
    assert cleaned.pick(["Fpz"]).data.std() < 0.6 * eeg.pick(["Fpz"]).data.std()
    command("clean", path, "--method", "picard", "--blinks", "-o", tmp_path / "clean.npy")
    assert_allclose(np.load(tmp_path / "clean.npy"), cleaned.data, atol=1e-3)


@pytest.mark.filterwarnings("ignore::unbraid.DataWarning")
@pytest.mark.parametrize("band", [None, (5, 40)])
def test_models_pass_between_python_and_the_command(mixture, command, tmp_path, band):
    recording = Recording(mixture[2], 100.0, NAMES)
    path, model, out = (tmp_path / name for name in ("in.csv", "model", "out.npy"))
    unbraid.write(path, recording)
    recording = unbraid.read(path)

    ica = ICA(band=band).fit(recording)
    ica.save(model)
    command("separate", path, "--model", model, "-o", out)
    assert_allclose(np.load(out), ica.transform(recording), atol=1e-5)

    command(
        "separate", path, "--save-model", model, "-o", out, *(["--band", "5:40"] if band else [])
    )
    loaded = unbraid.load(model)
    assert_array_equal(loaded.components_, ica.components_)
    assert_allclose(loaded.transform(recording.pick(NAMES[::-1])), np.load(out), atol=1e-5)
    assert_array_equal(
        pickle.loads(pickle.dumps(loaded)).remove(recording, 0).data, ica.remove(recording, 0).data
    )


def test_the_report_describes_the_sources_and_keeps_text_as_text(mixture, tmp_path):
    recording = Recording(mixture[2], 100.0, [*NAMES[:3], "<b>&"])
    ica = ICA().fit(recording)
    ica.report(mixture[2], tmp_path / "report.html", "<i>")
    page = html.unescape(source := (tmp_path / "report.html").read_text("utf-8"))
    assert "Sources of <i>" in page and "<b>&" in page and "<i>" not in source
    assert all(f"{share:.1%}" in page for share in ica.variance_share_) and "100 Hz" in page


def test_the_report_marks_a_burst_only_in_the_data_of_the_fit(mixture, tmp_path):
    X, page = mixture[2].copy(), tmp_path / "report.html"
    X[3000:3050] *= 300
    with pytest.warns(unbraid.DataWarning, match="Bursts"):
        ica = ICA(rate=100).fit(X)
    for data, marked in [(X, True), (X[::-1], False)]:
        ica.report(data, page)
        assert ("left out: burst" in page.read_text("utf-8")) == marked


def test_the_iteration_limit_is_a_convergence_warning(mixture):
    with pytest.warns(ConvergenceWarning, match="limit of 1 iteration"):
        assert not ICA(max_iter=1).fit(mixture[2]).converged_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 5}, "rank 4"),
        ({"n_components": 0.99}, "n_components must be"),
        ({"n_components": -1}, "n_components must be"),
        ({"method": "infomax"}, "fastica"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": -1}, "random_state must be"),
        ({"band": (1, 40)}, "rate"),
        ({"band": 40, "rate": 100}, "band must be"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_no_stale_fit(mixture, settings, message):
    ica = ICA().fit(mixture[2]).set_params(**settings)
    with pytest.raises(unbraid.ParameterError, match=message):
        ica.fit(mixture[2])
    with pytest.raises(NotFittedError):
        ica.transform(mixture[2])


def test_bad_data_is_an_input_error(mixture):
    X = mixture[2]
    for bad, message in [(X.T, "transpose"), (X[:, 0], "2D"), (X[:0], "empty"), (0 * X, "flat")]:
        with pytest.raises(unbraid.InputError, match=message):
            ICA().fit(bad)
    with pytest.raises(unbraid.InputError, match="patient"):
        ICA().fit(pd.DataFrame(X, columns=NAMES).assign(patient="A"))
    for components in ([4], [-1], [True], 0.5, "blinks", ["IC0"]):
        with pytest.raises(unbraid.ParameterError, match="numbered"):
            ICA().fit(X).remove(X, components)
