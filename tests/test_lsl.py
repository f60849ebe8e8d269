"""The bridge between a real outlet and a real inlet, on loopback."""

import socket
import threading

import numpy as np
import pylsl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unbraid
from unbraid import lsl

LABELS = ["Fp1", "Cz", "AUX", "O1", "O2"]


@pytest.fixture(scope="module", autouse=True)
def own_ports():
    """Keeps liblsl off the ports where a lab's real streams would be."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1] & ~1
    ports = f"[ports]\nMulticastPort = {port}\nBasePort = {port + 2}\nPortRange = 8\n"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lsl, "LOOPBACK", lsl.LOOPBACK.replace("[ports]\n", ports))
        pylsl.set_config_content(lsl.LOOPBACK)
        yield


def through_a_bridge(name, samples, **settings):
    """The description, samples and time stamps that a bridge publishes for these samples."""
    info = pylsl.StreamInfo(name, "EEG", 5, 250.0, pylsl.cf_double64, name)
    info.set_channel_labels(LABELS)
    info.set_channel_types(["EEG", "EEG", "Trigger", "EEG", "EEG"])
    outlet = pylsl.StreamOutlet(info)
    bridge, stop = lsl.Bridge(name, **settings), threading.Event()
    inlet = pylsl.StreamInlet(
        pylsl.resolve_byprop("name", bridge.outlet.get_info().name(), timeout=10)[0]
    )
    inlet.open_stream(10)
    runner = threading.Thread(target=bridge.run, args=(stop,))
    runner.start()
    try:
        stamps = 100 + np.arange(len(samples)) / 250
        for rows in np.array_split(np.arange(len(samples)), 40):
            outlet.push_chunk(samples[rows], list(stamps[rows]))
        output, stamped = inlet.pull_chunk(20, len(samples), as_numpy=True)
    finally:
        stop.set()
        runner.join()
    assert_allclose(stamped, stamps, atol=0.05, rtol=0)
    return inlet.info(10), output


def test_the_sources_are_those_of_the_offline_run(mixture):
    X = mixture[2]
    info, sources = through_a_bridge("cap", np.insert(X, 2, np.arange(len(X)) % 7, axis=1))
    assert (info.name(), info.nominal_srate()) == ("cap-sources", 250)
    assert info.get_channel_labels() == ["IC0", "IC1", "IC2", "IC3"]
    assert_array_equal(sources, unbraid.OnlineICA().process(X))


def test_cleaning_matches_channels_by_label_and_passes_the_trigger_on(mixture):
    X, trigger = mixture[2], np.arange(6000) % 7
    ica = unbraid.ICA().fit(unbraid.Recording(X[:, ::-1], labels=["O2", "O1", "Cz", "Fp1"]))
    model = unbraid.OnlineICA.from_ica(ica)
    info, cleaned = through_a_bridge("lab", np.insert(X, 2, trigger, axis=1), model=model, remove=0)
    assert (info.type(), info.get_channel_labels()) == ("EEG", LABELS)
    expected = unbraid.OnlineICA.from_ica(ica).process(X[:, ::-1], remove=0)[:, ::-1]
    assert_array_equal(cleaned, np.insert(expected, 2, trigger, axis=1))


def test_a_missing_stream_is_named():
    with pytest.raises(TimeoutError, match="no stream named absent"):
        lsl.Bridge("absent", timeout=0.2)
