import csv
import pickle

import numpy as np
import pytest
from sklearn.base import clone

import unbraid
from unbraid import Detector, Recording

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.DataWarning")


def recording(seed):
    """A minute of noise and sharp pulses, with a wide pulse every five seconds or so."""
    random, time = np.random.default_rng(seed), np.arange(6000)[:, None] / 100
    beats = np.arange(1, 59) + random.uniform(-0.1, 0.1, 58)
    rare = np.arange(58) % 5 == 2
    signal = np.exp(-(((time - beats) / np.where(rare, 0.06, 0.015)) ** 2)) @ np.where(rare, -1, 1)
    data = np.outer(signal, [1, 0.5]) + random.normal(0, 0.03, size=(6000, 2))
    return Recording(data, 100.0, ["I", "II"], annotations=[(at, 0, "V") for at in beats[rare]])


@pytest.fixture(scope="module")
def detector():
    return clone(Detector("V", steps=300)).fit([recording(0), recording(1)])


def test_events_are_found_in_a_new_recording_whole_or_in_chunks(detector):
    new = recording(2)
    events = detector.detect(new)
    np.testing.assert_allclose(
        [e.time for e in events], [a.onset for a in new.annotations], atol=0.1
    )
    assert detector.evaluate(new)["V"] == (12, 0, 0, 1, 1, 1, 0) and detector.score([new]) == 1

    stream = pickle.loads(pickle.dumps(detector)).stream(new)
    live = [event for chunk in np.array_split(new.data, 77) for event in stream.push(chunk)]
    assert live + stream.finish() == events
    with pytest.raises(unbraid.InputError, match="finished"):
        stream.push(new.data)


def test_a_detector_passes_to_the_command_and_back(detector, command, tmp_path):
    path, model, out = (tmp_path / name for name in ("new.edf", "model", "events.csv"))
    unbraid.write(path, recording(3))
    detector.save(model)
    command("detect", model, path, "-o", out)
    times = [float(row["time"]) for row in csv.DictReader(out.read_text().splitlines())]
    assert len(times) == 12
    np.testing.assert_allclose([e.time for e in unbraid.load(model).detect(path)], times, atol=1e-3)


def test_channels_that_stand_in_for_others_are_named(detector):
    other = recording(2)
    other.labels = ["V1", "V5"]
    for job in (detector.detect, detector.evaluate):
        with pytest.warns(unbraid.DataWarning, match="V1, V5 in their place"):
            job(other)


def test_bad_input_is_named(detector):
    with pytest.raises(unbraid.UnbraidError, match="V"):
        Detector("W").fit(recording(0))
    with pytest.raises(TypeError, match="Recording"):
        detector.detect(recording(0).data)
    with pytest.raises(unbraid.ParameterError, match="threshold"):
        detector.detect(recording(0), threshold=2)


def test_bursts_are_told_apart_by_their_frequency_alone():
    def bursts(seed):
        random = np.random.default_rng(seed)
        data, spindles = random.normal(size=(128 * 300, 1)), []
        for n, onset in enumerate(np.arange(2, 296, 3) + random.uniform(0, 1, 98)):
            hertz = random.uniform(12, 14) if n % 4 == 0 else random.uniform(8.5, 10.5)
            time = np.arange(random.integers(90, 190)) / 128
            wave = 5 * np.hanning(len(time)) * np.sin(2 * np.pi * hertz * time)
            data[int(128 * onset) :, 0][: len(time)] += wave
            spindles += [(onset, time[-1], "spindle")] * (n % 4 == 0)
        return Recording(data, 128.0, ["C3"], annotations=spindles)

    assert Detector("spindle", steps=1000).fit([bursts(0), bursts(1)]).score([bursts(2)]) > 0.85


def test_slow_hearts_teach_a_detector_for_a_quick_one(data):
    slow, quick = [data / "mitdb/116.hea", data / "mitdb/119.hea"], data / "mitdb/233.hea"
    assert Detector("V").fit(slow).score([quick]) > 0.8
