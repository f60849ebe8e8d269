"""Reading and writing recordings and tables. Files are read from the page cache."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import edfio
import mne
import numpy as np
import pandas as pd
import polars as pl
import soundfile
import wfdb
from numpy.typing import NDArray

from harness import Bench, Timing

Array = NDArray[np.float64]
RATE = 500
SMALL, USUAL = (19, 60), (64, 1800)


def read_edfio(path: Path) -> list[Array]:
    return [signal.data for signal in edfio.read_edf(path, lazy_load_data=False).signals]


def write_edfio(path: Path, data: Array) -> None:
    edfio.Edf([edfio.EdfSignal(column, RATE) for column in data.T]).write(path)


def write_wfdb(path: Path, data: Array) -> None:
    count = data.shape[1]
    names, folder = [f"s{n}" for n in range(count)], str(path.parent)
    wfdb.wrsamp(path.stem, RATE, ["mV"] * count, names, data, fmt=["16"] * count, write_dir=folder)


# For each format: how the input is made, then the peers that read it and that write it.
# Text has four decimals, as instruments write it.
MAKERS: dict[str, Callable[[Path, Array], Any]] = {
    "csv": lambda path, data: pl.DataFrame(data).write_csv(path, float_precision=4),
    "edf": write_edfio,
    "wav": lambda path, data: soundfile.write(path, data / 512, RATE, "PCM_16"),
    "npy": np.save,
    "hea": write_wfdb,
}
READERS: dict[str, list[dict[str, Callable[[Path], Any]]]] = {
    "csv": [{"pandas": pd.read_csv}, {"polars": pl.read_csv}],
    "edf": [
        {
            "edfio": read_edfio,
            "MNE": lambda path: mne.io.read_raw_edf(path, preload=True, verbose="error"),
        }
    ],
    "wav": [{"soundfile": lambda path: soundfile.read(path)[0]}],
    "npy": [{"NumPy": np.load}],
    "hea": [{"wfdb": lambda path: wfdb.rdsamp(str(path.with_suffix("")))[0]}],
}
WRITERS: dict[str, dict[str, Callable[[Path, Array], Any]]] = {
    "csv": {"polars": lambda path, data: pl.DataFrame(data).write_csv(path)},
    "edf": {"edfio": write_edfio},
    "wav": {"soundfile": lambda path, data: soundfile.write(path, data, RATE, "FLOAT")},
    "npy": {"NumPy": np.save},
}


def signals(channels: int, seconds: int) -> Array:
    return 40 * np.random.default_rng(channels).standard_normal((seconds * RATE, channels))


def as_array(read: Any) -> Array:
    if isinstance(read, mne.io.BaseRaw):
        read = list(read.get_data())
    return np.column_stack(read) if isinstance(read, list) else np.asarray(read)


def error(reference: Array) -> Callable[[Any], str]:
    """The largest difference from `reference`, as a share of its peak. A time column is extra."""
    peak, channels = np.abs(reference).max(), reference.shape[1]
    return lambda read: (
        f"error {np.abs(as_array(read)[:, -channels:] - reference).max() / peak:.0e}"
    )


def reading(bench: Bench, extension: str, data: Array, given: str) -> None:
    path = bench.scratch / f"input.{extension}"
    MAKERS[extension](path, data)
    first_reader = next(iter(READERS[extension][0].values()))
    quality = error(as_array(first_reader(path)))
    ours = [
        bench.rust("files/read", path=path).map(lambda results: results["data"]),
        bench.python(lambda: bench.unbraid.read(path).data),
    ]
    for readers in READERS[extension]:
        peers = [bench.peer(name, partial(read, path)) for name, read in readers.items()]
        bench.row(f"Read .{extension}", given, ours, peers, quality)


def writing(bench: Bench, extension: str, data: Array, given: str) -> None:
    path = bench.scratch / f"output.{extension}"
    read = next(iter(READERS[extension][-1].values()))
    recording = bench.unbraid.Recording(data, RATE)

    def judged(timing: Timing) -> Timing:
        return timing.map(lambda _: error(data)(read(path)))

    def anew(write: Callable[[Path, Any], Any], content: Any) -> None:
        path.unlink(missing_ok=True)
        write(path, content)

    ours = [
        judged(bench.rust("files/write", path=path, data=data, rate=RATE)),
        judged(bench.python(partial(anew, bench.unbraid.write, recording))),
    ]
    writers = WRITERS[extension].items()
    peers = [judged(bench.peer(name, partial(anew, write, data))) for name, write in writers]
    bench.row(f"Write .{extension}", given, ours, peers, str)


def converting(bench: Bench, data: Array, given: str) -> None:
    source, path = bench.scratch / "input.edf", bench.scratch / "output.csv"
    write_edfio(source, data)
    quality = error(as_array(read_edfio(source)))

    def judge(_: object) -> str:
        return quality(pl.read_csv(path, infer_schema_length=10_000))

    ours = bench.command("convert", source, "-o", path).map(judge)
    peer = bench.peer("edfio and polars", lambda: pl.DataFrame(read_edfio(source)).write_csv(path))
    bench.row("Convert .edf to .csv", given, [ours], [peer.map(judge)], str)


def tables(bench: Bench, rows: int) -> None:
    random = np.random.default_rng(0)

    def words(name: str, *choices: str) -> pl.Series:
        return pl.Series(name, random.choice(choices, rows))

    label = words("label", "normal", "rare")
    plain = pl.DataFrame(random.standard_normal((rows, 47))).with_columns(label)
    places = [words(f"place{n}", "Rome", "New York", "Paris, TX") for n in range(9)]
    wide = pl.DataFrame(random.standard_normal((rows // 40, 1901)))
    short: dict[str, Any] = {"float_precision": 4}
    for kind, frame, options in (
        ("", plain, short),
        (", every digit", plain, {}),
        (", quoted", plain, short | {"quote_style": "always"}),
        (", wide", wide, short),
        (", all words", pl.DataFrame([*places, label]), {}),
    ):
        if bench.wants(work := f"Read a table{kind}"):
            frame.write_csv(path := bench.scratch / "table.csv", **options)
            table(bench, work, path, f"{frame.width:,} × {frame.height:,}")
    if bench.wants(work := "Read a table, Parquet"):
        plain.to_pandas().to_parquet(path := bench.scratch / "table.parquet")
        table(bench, work, path, f"{plain.width:,} × {plain.height:,}")


def table(bench: Bench, work: str, path: Path, given: str) -> None:
    ours = bench.rust("files/read_table", path=path).map(lambda results: results["shape"])
    for library in (pd, pl):
        read = getattr(library, f"read_{path.suffix[1:]}")
        peer = bench.peer(library.__name__, partial(read, path)).map(lambda frame: frame.shape)
        bench.row(work, given, [ours], [peer], lambda shape: f"{shape[0]:,} rows")


def growth(bench: Bench) -> None:
    """Ten times the usual recording, made by repeating its samples."""
    channels, seconds = USUAL
    data = signals(channels, seconds)
    for extension in ("edf", "csv"):
        path = bench.scratch / f"long.{extension}"
        MAKERS[extension](path, data)
        content = path.read_bytes()
        body = content[256 * (channels + 1) if extension == "edf" else content.index(b"\n") + 1 :]
        for times, more in ((1, 0), (10, 9)):
            with path.open("ab") as file:
                file.writelines([body] * more)
            given = f"{channels} × {times * seconds * RATE:,}"
            whole = bench.rust("files/count", path=path)
            bench.row(f"Growth: read .{extension}", given, [whole], quality=counted)
            blocks = bench.command("info", path)
            bench.row(f"Growth: scan .{extension} in blocks", given, [blocks], quality=counted)
        path.unlink()


def counted(results: dict[str, Any]) -> str:
    return f"{results['samples']:,} samples"


def run(bench: Bench) -> None:
    for channels, seconds in [SMALL] if bench.quick else [SMALL, USUAL]:
        data, given = signals(channels, seconds), f"{channels} × {seconds * RATE:,}"
        for extension in READERS:
            if bench.wants(f"Read .{extension}"):
                reading(bench, extension, data, given)
        for extension in WRITERS:
            if bench.wants(f"Write .{extension}"):
                writing(bench, extension, data, given)
        if bench.wants("Convert .edf to .csv"):
            converting(bench, data, given)
        tables(bench, 200 * seconds)
    if bench.wants("Growth") and not bench.quick:
        growth(bench)
