"""Timing a Python call. As a script, it times a pickled request in another interpreter."""

import ctypes
import gc
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


def measure(work: Callable[[], Any], budget: float) -> tuple[float, int | None, Any]:
    """Call `work` until `budget` seconds are spent.

    Returns the best time, the bytes that the first call added at its peak, and the last result.
    """
    before = _reset_peak()
    best, spent, memory = float("inf"), 0.0, None
    while True:
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
        if spent == 0 and before is not None:
            memory = max(_status("VmHWM:") - before, 0)
        best, spent = min(best, seconds), spent + max(seconds, 1e-6)
        if spent >= budget:
            return best, memory, result
        del result


def _reset_peak() -> int | None:
    """Start the peak anew, and return the memory in use. Only Linux can."""
    gc.collect()
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        return _status("VmRSS:")
    return None


def _status(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    source, name, arguments, budget = pickle.loads(exchange.read_bytes())
    scope: dict[str, Any] = {}
    exec("from __future__ import annotations\n" + source, scope)
    exchange.write_bytes(pickle.dumps(measure(scope[name](**arguments), budget)))
