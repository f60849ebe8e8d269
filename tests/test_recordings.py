import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unbraid
from unbraid import Recording


def test_a_recording_survives_a_file_and_a_pickle(tmp_path):
    data = np.random.default_rng(0).normal(size=(500, 3)).round(2)
    recording = Recording(
        data, 100.0, ["Fp1", "Cz", "Trigger"], ["uV", "mV", ""], [(1.5, 0.5, "blink")]
    )
    assert recording.roles == ["sensor", "sensor", "auxiliary"]
    unbraid.write(tmp_path / "a.bdf", recording)
    read = pickle.loads(pickle.dumps(unbraid.read(tmp_path / "a.bdf")))
    assert_allclose(read.data, data, atol=1e-5)
    for field in ("rate", "labels", "units", "roles", "annotations"):
        assert getattr(read, field) == getattr(recording, field)
    assert_array_equal(read.pick(["cz", "Fp1"]).data, read.data[:, [1, 0]])


def test_several_files_are_read_side_by_side(tmp_path):
    for n in (1, 2):
        unbraid.write(tmp_path / f"{n}.wav", Recording(np.full(80, n / 4), 8000.0))
    both = unbraid.read(sorted(tmp_path.iterdir()))
    assert both.data.tolist() == [[0.25, 0.5]] * 80 and both.roles == ["audio"] * 2


def test_each_failure_has_its_own_exception_and_writes_nothing(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.edf"):
        unbraid.read(tmp_path / "absent.edf")
    (damaged := tmp_path / "damaged.edf").write_text("not a recording")
    for opener in (unbraid.read, unbraid.load):
        with pytest.raises(unbraid.FormatError, match="damaged.edf"):
            opener(damaged)
    with pytest.raises(TypeError, match="Recording"):
        unbraid.write(tmp_path / "out.csv", np.ones((9, 2)))
    recording = Recording(np.ones((9, 2)))
    with pytest.raises(ValueError, match="rate"):
        unbraid.write(tmp_path / "out.wav", recording)
    recording.data = recording.data.T
    with pytest.raises(unbraid.InputError, match="2 labels"):
        unbraid.write(tmp_path / "out.csv", recording)
    assert list(tmp_path.iterdir()) == [damaged]
