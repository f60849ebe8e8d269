import numpy as np
import pytest
from numpy.testing import assert_allclose

import unbraid
from unbraid import IVA, Recording, metrics


@pytest.fixture(scope="module")
def room():
    """Two talkers of syllable-like noise at three microphones, and their images at the first."""
    random = np.random.default_rng(0)
    talkers = random.normal(size=(2, 48_000)) * np.repeat(
        random.exponential(size=(2, 40)) ** 2, 1200, 1
    )
    echoes = random.normal(size=(2, 3, 60)) * np.exp(-np.arange(60) / 12)
    images = [
        [np.convolve(talker, echo)[:48_000] for echo in own]
        for talker, own in zip(talkers, echoes, strict=True)
    ]
    images = np.array(images) / np.abs(images).max() / 2
    return images[:, 0], Recording(images.sum(axis=0).T, 8000.0, roles=["audio"] * 3)


def test_talkers_come_out_as_the_first_microphone_heard_them(room):
    images, recording = room
    sources = IVA(2).fit_transform(recording.data.astype(np.float32))
    assert sources.shape == (48_000, 2) and sources.dtype == np.float32
    for image in images:
        best = max(sources.T, key=lambda source, image=image: metrics.si_sdr(source, image))
        assert np.std(best - image) < 0.3 * np.std(image)


def test_a_model_of_a_room_passes_to_the_command_and_back(room, command, tmp_path):
    unbraid.write(path := tmp_path / "room.wav", room[1])
    recording = unbraid.read(path)
    iva = IVA(2).fit(recording)
    iva.save(tmp_path / "model")
    command("separate", path, "--model", tmp_path / "model", "-o", tmp_path / "out.npy")
    loaded = unbraid.load(tmp_path / "model")
    assert isinstance(loaded, IVA) and loaded.n_sources_ == 2
    assert_allclose(np.load(tmp_path / "out.npy"), loaded.transform(recording), atol=1e-6)
    with pytest.raises(unbraid.InputError, match="8000 Hz"):
        loaded.transform(Recording(recording.data, 16_000.0))


def test_ica_says_that_a_room_needs_iva(room):
    with pytest.warns(unbraid.DataWarning, match="only IVA"):
        unbraid.ICA().fit(room[1])
