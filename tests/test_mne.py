import matplotlib
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

import unbraid
from unbraid.mne import fit_ica

matplotlib.use("Agg")
pytestmark = pytest.mark.filterwarnings("ignore::unbraid.DataWarning")


@pytest.fixture
def raw():
    """Six sources at three EEG and three MEG sensors, with an EOG, a trigger and a bad channel."""
    random = np.random.default_rng(0)
    sources = random.laplace(size=(6, 8000))
    mixing = random.normal(size=(6, 6)) * np.repeat([1e-5, 1e-13], 3)[:, None]
    data = np.vstack(
        [mixing @ sources, 1e-4 * sources[0], np.zeros(8000), random.normal(size=8000)]
    )
    types = ["eeg"] * 3 + ["mag"] * 3 + ["eog", "stim", "eeg"]
    raw = mne.io.RawArray(data, mne.create_info(list("abcdefghi"), 100.0, types), verbose=False)
    raw.info["bads"] = ["i"]
    return raw, mixing, sources


def assert_same(found, expected, tolerance=1e-9):
    sizes = np.abs(expected).max(axis=-1, keepdims=True) + 1e-300
    assert_allclose(found / sizes, expected / sizes, atol=tolerance)


def test_mixed_types_bad_channels_and_bad_spans_are_honoured(raw):
    raw, mixing, sources = raw
    raw[0, 1000:4000] = raw[0, 1000:4000][0] + 2e-5 * np.sign(np.sin(np.arange(3000)))
    raw.set_annotations(mne.Annotations(10, 30, "BAD_contact"))
    ica = fit_ica(raw)
    assert type(ica) is mne.preprocessing.ICA and ica.ch_names == list("abcdef")
    assert ica.n_samples_ == 5000
    found = ica.get_sources(raw).get_data()[:, 4000:]
    assert abs(np.corrcoef(found, sources[:, 4000:])[:6, 6:]).max(axis=0).min() > 0.99

    ica.exclude = [int(np.argmax(abs(ica.score_sources(raw, "g"))))]
    removed = raw.get_data() - ica.apply(raw.copy()).get_data()
    expected = np.outer(mixing[:, 0], sources[0, 4000:])
    assert np.all(
        np.std(removed[:6, 4000:] - expected, axis=1) < 0.1 * np.linalg.norm(mixing, axis=1)
    )
    assert not removed[6:].any()


def test_epochs_are_cleaned_as_unbraid_cleans_them_at_a_lower_rank(raw):
    epochs = mne.make_fixed_length_epochs(raw[0], 4.0, preload=True).set_eeg_reference()
    ica = fit_ica(epochs)
    assert ica.n_components_ == 5
    X = np.hstack(epochs.get_data(list("abcdef"))).T
    ours = unbraid.ICA().fit(X)
    assert_allclose(np.hstack(ica.get_sources(epochs).get_data()).T, ours.transform(X), atol=1e-2)
    cleaned = np.hstack(ica.apply(epochs.copy(), exclude=[1]).get_data(list("abcdef")))
    assert_same(cleaned, ours.remove(X, [1]).T, 1e-3)
    assert_allclose(cleaned[:3].sum(axis=0), 0, atol=1e-10)


def test_fewer_components_are_removed_whole_and_leave_the_rest(raw):
    raw = raw[0]
    ica = fit_ica(raw, 3, method="fastica")
    assert_same(ica.apply(raw.copy()).get_data(), raw.get_data())
    source = ica.get_sources(raw).get_data()[0]
    cleaned = ica.apply(raw.copy(), exclude=[0]).get_data(list("abcdef"))
    assert abs(np.corrcoef(source, cleaned)[0, 1:]).max() < 1e-3
    with pytest.raises(unbraid.ParameterError, match="rank 6"):
        fit_ica(raw, 7)


@pytest.mark.parametrize("projection", [False, True])
def test_average_referenced_eeg_works_with_mnes_own_tools(data, tmp_path, projection):
    raw = mne.io.read_raw_edf(data / "eeg/S001R03.edf", preload=True, verbose=False)
    mne.datasets.eegbci.standardize(raw)
    raw.set_montage("spherical_1005").filter(1, None)
    raw.set_eeg_reference(projection=projection).apply_proj()
    ica = fit_ica(raw, method="fastica" if projection else "auto")
    assert ica.n_components_ == 63
    assert_same(ica.apply(raw.copy()).get_data(), raw.get_data())

    ica.exclude, _ = ica.find_bads_eog(raw, ch_name="Fpz")
    assert ica.get_components()[:, ica.exclude[0]].argmax() in range(21, 29)  # Fp1 to AF8
    assert len(ica.plot_components([0, 1], show=False).axes) == 2
    ica.save(tmp_path / "saved-ica.fif")
    cleaned = mne.preprocessing.read_ica(tmp_path / "saved-ica.fif").apply(raw.copy())
    assert_same(cleaned.get_data(), ica.apply(raw.copy()).get_data())
    assert cleaned.get_data("Fpz").std() < 0.5 * raw.get_data("Fpz").std()
    assert_allclose(cleaned.get_data().mean(axis=0), 0, atol=1e-10)
