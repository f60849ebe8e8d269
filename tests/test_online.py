import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unbraid
from unbraid import ICA, OnlineICA, metrics


@pytest.mark.parametrize("band", [None, (1, None)])
def test_chunks_pickles_and_files_do_not_change_a_stream(mixture, tmp_path, band):
    _, mixing, X = mixture
    whole, online = OnlineICA(band=band, rate=250), OnlineICA(band=band, rate=250)
    expected = whole.process(X)
    assert metrics.amari_index(whole.components_ @ mixing) < 0.05

    outputs = [online.process(chunk) for chunk in np.split(X[:3000], [0, 1, 8, 1500])]
    online = pickle.loads(pickle.dumps(online))
    outputs.append(online.process(X[3000:4000]))
    online.save(tmp_path / "state")
    outputs.append(unbraid.load(tmp_path / "state").process(X[4000:]))
    assert_array_equal(np.vstack(outputs), expected)
    assert_array_equal(online.fit(X).components_, whole.components_)
    assert online.n_samples_seen_ == len(X)


@pytest.mark.parametrize("rate", [128, 1000])
def test_drift_is_passed_over_from_the_start_or_from_a_batch_fit(mixture, rate):
    random, mixing = np.random.default_rng(1), mixture[1]
    sources = random.laplace(size=(90 * rate, 4))
    slopes = np.cumsum(random.standard_normal(sources.shape), axis=0) / np.sqrt(rate)
    drift = np.cumsum(slopes, axis=0) / rate
    X = sources @ mixing.T + drift + 500
    X[50 * rate, 1] = np.nan

    whole, online = OnlineICA(rate=rate), OnlineICA(rate=rate)
    expected, outputs = whole.process(X), []
    for chunk in np.split(X, [7, 10 * rate + 1, 40 * rate + 3]):
        outputs.append(online.process(chunk))
        online = pickle.loads(pickle.dumps(online))
    assert_array_equal(np.vstack(outputs), expected)

    with pytest.warns(unbraid.DataWarning, match="drift"):
        carried = OnlineICA.from_ica(ICA(rate=rate).fit(X[: 30 * rate])).partial_fit(X[30 * rate :])
    for stream in (whole, carried):
        assert metrics.amari_index(stream.components_ @ mixing) < 0.04


def test_transform_uses_the_present_matrix_and_learns_nothing(mixture):
    X = mixture[2]
    online = OnlineICA().fit(X)
    sources = online.transform(X)
    assert_allclose(sources, (X - online.mean_) @ online.components_.T, atol=1e-9)
    assert_allclose(online.inverse_transform(sources), X, atol=1e-3)
    assert online.n_samples_seen_ == len(X)


def test_the_published_rule_follows_its_equations():
    X = np.random.default_rng(0).uniform(-1, 1, size=(500, 3))
    W, kurtosis = 0.1 * np.eye(3), np.zeros(3)
    for x in X:
        y = W @ x
        W += 0.01 * np.exp(-8 * np.sum(kurtosis**2) / 48) * (np.eye(3) - np.outer(y**3, y)) @ W
        kurtosis += 0.001 * (y**4 - 3 * y**2 - kurtosis)
    assert_allclose(OnlineICA("kurtosis").partial_fit(X).components_, W, atol=1e-4)


def test_a_stream_from_a_batch_fit_cleans_from_the_first_sample(mixture):
    X = mixture[2]
    ica = ICA().fit(X)
    cleaned, expected = OnlineICA.from_ica(ica).process(X, remove=[0]), ica.remove(X, [0])
    assert np.std(cleaned - expected) < 0.15 * np.std(X - expected)


def test_the_command_continues_a_stream_from_python(mixture, tmp_path):
    X = mixture[2].astype(np.float32)
    online = OnlineICA().fit(X[:3000])
    online.save(tmp_path / "state")
    line = [
        sys.executable,
        "-m",
        "unbraid",
        "stream",
        "--channels",
        "4",
        "--model",
        tmp_path / "state",
    ]
    output = subprocess.run(line, input=X[3000:].tobytes(), capture_output=True, check=True).stdout
    assert_allclose(
        np.frombuffer(output, "<f4").reshape(-1, 4), online.process(X[3000:]), atol=1e-4
    )
