"""A bridge between two Lab Streaming Layer streams. Needs the ``lsl`` extra."""

from collections.abc import Iterable
from threading import Event

import numpy as np
import pylsl

from ._errors import InputError
from ._online import OnlineICA
from ._recording import Recording
from ._separator import numbers

__all__ = ["LOOPBACK", "Bridge"]

#: The liblsl configuration under which streams are announced and looked for on this machine alone.
LOOPBACK = """\
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
MachineAddresses = {127.0.0.1}
[lab]
KnownPeers = {127.0.0.1}
"""
_MOST_SAMPLES = 4096
#: The types in a stream's description of channels that are not sensors.
_AUXILIARY = {"counter", "marker", "markers", "status", "stim", "time", "trig", "trigger"}


class Bridge:
    """Separates a live stream, and publishes the result as another with the same time stamps.

    Parameters
    ----------
    source : str or pylsl.StreamInfo
        The stream to read, or its name.
    model : OnlineICA, optional
        It learns as samples arrive. One that is fitted finds its channels by their labels.
    remove : int or sequence of int, optional
        Publish the stream's own channels without these components, instead of the sources.
    name : str, optional
        The new stream's name; by default the source's with "-sources" or "-clean" added.
    network : bool
        Whether to leave liblsl to its own configuration, which by default spans the local network,
        instead of `LOOPBACK`. liblsl reads its configuration once, so this has no effect in a
        process that has already used it.
    timeout : float
        Seconds to wait for the source.

    Examples
    --------
    >>> Bridge("EEG", OnlineICA(band=(1, None))).run()  # doctest: +SKIP
    """

    def __init__(
        self,
        source: str | pylsl.StreamInfo,
        model: OnlineICA | None = None,
        *,
        remove: int | Iterable[int] | None = None,
        name: str | None = None,
        network: bool = False,
        timeout: float = 10.0,
    ) -> None:
        if not network:
            pylsl.set_config_content(LOOPBACK)
        found = _find(source, timeout, network) if isinstance(source, str) else source
        if found.channel_format() == pylsl.cf_string:
            raise InputError(f"the stream {found.name()} holds text, and not samples")
        # Stamps come in the sender's clock, and must leave in this machine's.
        self.inlet = pylsl.StreamInlet(found, processing_flags=pylsl.proc_clocksync)
        info = self.inlet.info(timeout)
        self.model = OnlineICA() if model is None else model
        self._remove = None if remove is None else numbers(remove)

        # An empty chunk starts the model and checks the settings, before anything is published.
        head = _head(info)
        self.model.process(head, self._remove)
        self._columns = self.model._columns(head)
        self.outlet = pylsl.StreamOutlet(self._describe(info, head, name))
        self.inlet.open_stream(timeout)

    def step(self, timeout: float = 0.1) -> int:
        """Pass on the samples that have arrived, and return their number.

        Waits up to `timeout` seconds for the first.
        """
        chunk, stamps = self.inlet.pull_chunk(timeout, _MOST_SAMPLES, min_samples=1, as_numpy=True)
        if not len(stamps):
            return 0
        chunk = chunk.astype(np.float64)
        output = self.model.process(chunk[:, self._columns], self._remove)
        if self._remove is not None:
            chunk[:, self._columns] = output
        self.outlet.push_chunk(output if self._remove is None else chunk, list(stamps))
        return len(stamps)

    def run(self, stop: Event | None = None) -> None:
        """Pass samples on until `stop` is set, or until Ctrl-C."""
        while stop is None or not stop.is_set():
            self.step()

    def _describe(
        self, source: pylsl.StreamInfo, head: Recording, name: str | None
    ) -> pylsl.StreamInfo:
        cleans = self._remove is not None
        labels = head.labels if cleans else [f"IC{n}" for n in range(len(self.model.components_))]
        name = name or f"{source.name()}-{'clean' if cleans else 'sources'}"
        kind = source.type() if cleans else "ICA"
        single = source.channel_format() == pylsl.cf_float32
        precision = pylsl.cf_float32 if single else pylsl.cf_double64
        identity = f"unbraid:{name}:{source.source_id() or source.uid()}"
        info = pylsl.StreamInfo(
            name, kind, len(labels), source.nominal_srate(), precision, identity
        )
        if cleans:
            info.desc().append_copy(source.desc().child("channels"))
        else:
            info.set_channel_labels(labels)
        return info


def _find(name: str, timeout: float, network: bool) -> pylsl.StreamInfo:
    found = pylsl.resolve_byprop("name", name, timeout=timeout)
    if not found:
        remedy = "" if network else "; to look on other machines, pass network=True"
        raise TimeoutError(f"no stream named {name} appeared in {timeout:g} s{remedy}")
    return found[0]


def _head(info: pylsl.StreamInfo) -> Recording:
    """A recording with no samples and the stream's channels. Descriptions may be partial."""
    count = info.channel_count()

    def padded(values: list[str | None] | None) -> list[str | None]:
        return [*(values or []), *[None] * count][:count]

    labels = [label or f"ch{n + 1}" for n, label in enumerate(padded(info.get_channel_labels()))]
    head = Recording(np.empty((0, count)), info.nominal_srate() or None, labels)
    for n, kind in enumerate(padded(info.get_channel_types())):
        if (kind or "").lower() in _AUXILIARY:
            head.roles[n] = "auxiliary"
    return head
