"""What every suite uses: timing each interface and each peer, and the table of results.

A suite is a module in `suites/` with a function `run(bench)`:

    def run(bench: Bench) -> None:
        ours = [
            bench.rust("files/read", path=path),
            bench.command("info", path),
            bench.python(lambda: bench.unbraid.read(path)),
        ]
        bench.row("Read EDF", "64 × 900,000", ours, [bench.peer("edfio", lambda: ...)])

Every time is the best of as many runs as fit in the budget, and of one at least.
"""

import importlib
import inspect
import json
import os
import pickle
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

import clock

COLUMNS = ["Work", "Input", "Interface", "Time", "Fastest peer", "Its time", "Ratio"]
COLUMNS += ["Quality", "Peer's quality", "Peak memory", "Peer's memory"]

# A child's peak memory starts at its parent's, so a small process runs the command.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - start
with open(sys.argv[1], "w") as figures:
    print(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    """One measured way of doing a job."""

    name: str
    """The interface or the peer."""
    seconds: float
    memory: int | None
    """Peak bytes: beyond the input for a call, and of the whole process for the command."""
    value: Any
    """What the work gave, from which its quality is judged."""

    def map(self, function: Callable[[Any], Any]) -> "Timing":
        """The same timing with its value in another form, so that one measure suits all."""
        return replace(self, value=function(self.value))


@dataclass
class Bench:
    binaries: Path
    scratch: Path
    """A folder for the suite's files, removed afterwards."""
    budget: float
    quick: bool
    """Whether to leave out the large inputs."""
    only: str
    """If not empty, suites run just the work that `wants` picks by it."""
    ratios: list[tuple[float, str]] = field(default_factory=list)
    """The ratio of each row so far, and what it compares."""

    @property
    def unbraid(self) -> Any:
        """The Python package that was built for this run."""
        return importlib.import_module("unbraid")

    def wants(self, work: str) -> bool:
        return self.only.lower() in work.lower()

    def data(self, name: str) -> Path | None:
        """A file of real data under `UNBRAID_DATA`, or None after saying that it is skipped."""
        folder = os.environ.get("UNBRAID_DATA")
        if folder and (path := Path(folder, name)).exists():
            return path
        print(f"skipped: {name} is not under UNBRAID_DATA", file=sys.stderr)
        return None

    def rust(self, job: str, /, **arguments: Any) -> Timing:
        """Time `topic/name` of `rust/jobs`. The value is a dictionary of what the job reported."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            (folder / "results").mkdir()
            for key in [key for key in arguments if isinstance(arguments[key], np.ndarray)]:
                np.save(folder / f"{key}.npy", arguments.pop(key))
            request = {"budget": self.budget, "arguments": arguments}
            (folder / "request.json").write_text(json.dumps(request, default=str))
            subprocess.run([self.binaries / "examples" / "jobs", job, folder], check=True)
            reply = json.loads((folder / "reply.json").read_text())
            arrays = {path.stem: np.load(path) for path in (folder / "results").iterdir()}
        return Timing("Rust", reply["seconds"], reply["memory"], reply["results"] | arrays)

    def command(
        self, *arguments: object, stdin: Path | None = None, stdout: Path | None = None
    ) -> Timing:
        """Time the command, start-up included. The value is its JSON, unless `stdout` takes it."""
        figures, output = self.scratch / "figures", stdout or self.scratch / "result.json"
        line = [self.binaries / "unbraid", *arguments, *([] if stdout else ["--json"])]
        launch = [sys.executable, "-ISc", LAUNCHER, *map(str, [figures, *line])]
        runs: list[tuple[float, int]] = []
        while not runs or sum(max(seconds, 0.02) for seconds, _ in runs) < self.budget:
            with open(stdin or os.devnull, "rb") as source, open(output, "wb") as sink:
                done = subprocess.run(launch, stdin=source, stdout=sink, stderr=subprocess.PIPE)
            if done.returncode:
                raise RuntimeError(f"{line} failed: {done.stderr.decode()}")
            seconds, memory = figures.read_text().split()
            runs.append((float(seconds), int(memory)))
        return Timing("command", *min(runs), stdout or json.loads(output.read_text()))

    def python(self, work: Callable[[], Any]) -> Timing:
        """Time a call into our Python package, which is imported beforehand, as the peers are."""
        self.unbraid.ICA()
        return self.peer("Python", work)

    def peer(self, name: str, work: Callable[[], Any]) -> Timing:
        """Time a peer. One that compiles on first use must have been called before."""
        return Timing(name, *clock.measure(work, self.budget))

    def started(self, peer: Timing, *modules: str, python: str = sys.executable) -> Timing:
        """A peer as a script, like the command: its time, and that of starting with `modules`."""
        line = [python, "-c", f"import {', '.join(modules)}"]
        start = self.peer("", lambda: subprocess.run(line, check=True))
        return Timing(f"{peer.name} as a script", peer.seconds + start.seconds, None, peer.value)

    def peak(self) -> float:
        """The f32 operations a second of one core that does nothing but fused multiply-adds."""
        return float(self.rust("machine/peak").value["flops"])

    def torch(
        self, prepare: Callable[..., Callable[[], Any]], /, **arguments: Any
    ) -> Timing | None:
        """Time the call that `prepare(**arguments)` returns, in the interpreter with PyTorch.

        Only the source of `prepare` goes there, so it imports what it needs. Its call must
        return plain values or NumPy arrays.
        """
        if not (python := os.environ.get("UNBRAID_TORCH")):
            print("skipped: UNBRAID_TORCH names no interpreter with PyTorch", file=sys.stderr)
            return None
        source, exchange = textwrap.dedent(inspect.getsource(prepare)), self.scratch / "exchange"
        exchange.write_bytes(pickle.dumps((source, prepare.__name__, arguments, self.budget)))
        subprocess.run([python, clock.__file__, exchange], check=True)
        return Timing("PyTorch", *pickle.loads(exchange.read_bytes()))

    def row(
        self,
        work: str,
        given: str,
        ours: Iterable[Timing],
        peers: Iterable[Timing | None] = (),
        quality: Callable[[Any], str] = lambda _: "",
    ) -> None:
        """Print a row for each of `ours`, against the fastest of `peers`."""
        peer = min(filter(None, peers), key=lambda timing: timing.seconds, default=None)
        their_quality = quality(peer.value) if peer else ""
        for timing in ours:
            versus = ["", "", ""]
            if peer:
                ratio = peer.seconds / timing.seconds
                if peer.name != "one thread":
                    label = f"{work}, {given}: {timing.name} against {peer.name}"
                    self.ratios.append((ratio, label))
                versus = [peer.name, _time(peer.seconds), f"{ratio:,.{1 if ratio < 100 else 0}f}×"]
            cells = [work, given, timing.name, _time(timing.seconds), *versus]
            cells += [quality(timing.value), their_quality, _size(timing), _size(peer)]
            print_row(cells)


def print_header() -> None:
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def _time(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def _size(timing: Timing | None) -> str:
    return "" if timing is None or timing.memory is None else f"{timing.memory / 1e6:,.0f} MB"
