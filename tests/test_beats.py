import numpy as np
import pytest

import unbraid


def test_two_hearts_are_found_in_the_channels_named():
    time = np.arange(10_000) / 500
    mother, foetus = (
        np.exp(-(((time % period - 0.12) / width) ** 2))
        for period, width in [(0.8, 0.018), (0.428, 0.008)]
    )
    recording = unbraid.Recording(np.c_[mother + foetus / 5, mother], 500.0, ["abdomen", "chest"])
    hearts = unbraid.beats(recording)
    assert {name: round(heart.per_minute) for name, heart in hearts.items()} == {
        "maternal": 75,
        "foetal": 140,
    }
    np.testing.assert_allclose(hearts["foetal"].times, np.arange(0.12, 20, 0.428), atol=0.005)
    assert list(unbraid.beats(recording, ["chest"])) == ["heart"]
    with pytest.raises(unbraid.ParameterError, match="no channel is named back"):
        unbraid.beats(recording, ["back"])
