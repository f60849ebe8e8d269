"""What we write opens in other programs, and what they write opens here."""

import datetime
import decimal
import json
import os
import struct
import subprocess
import sys
import time

import edfio
import mne
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import unbraid

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.DataWarning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")
LABELS = ["Fp1", "EEG Fp2-Ref", "O1."]


def recording(samples=1000, rate=250.0):
    data = np.random.default_rng(0).normal(size=(samples, 3)) * [30, 2, 0.01] + [0, 5000, 0]
    return unbraid.Recording(data, rate, LABELS, ["uV"] * 3, [(0.5, 0.25, "Übung")])


@pytest.mark.parametrize("rate", [250.0, 256.0, 487.5])
@pytest.mark.parametrize("samples", [1000, 1009])
@pytest.mark.parametrize(("kind", "steps"), [("edf", 6e4), ("bdf", 1.5e7)])
def test_edf_opens_in_edfio_and_mne(tmp_path, kind, steps, samples, rate):
    written, path = recording(samples, rate), tmp_path / f"x.{kind}"
    unbraid.write(path, written)
    theirs = getattr(edfio, f"read_{kind}")(path)
    raw = getattr(mne.io, f"read_raw_{kind}")(path, verbose="error")
    for data in (np.column_stack([s.data for s in theirs.signals]), raw.get_data().T * 1e6):
        assert np.all(np.abs(data[:samples] - written.data) <= np.ptp(written.data, 0) / steps)
    assert list(theirs.labels) == raw.ch_names == LABELS
    assert_allclose([theirs.signals[0].sampling_frequency, raw.info["sfreq"]], rate, rtol=1e-12)
    assert tuple(theirs.annotations[0]) == (0.5, 0.25, "Übung")
    padded = int(raw.n_times > samples)
    assert list(raw.annotations.description) == ["Übung"] + ["BAD_padding"] * padded
    assert raw.get_data(reject_by_annotation="omit", verbose="error").shape[1] == samples


def test_whole_numbers_stay_exact_in_edf(tmp_path, data, command):
    for source in ("mitdb/105.hea", "formats/brainvision/testv2.vhdr", "eeg/S001R03.edf"):
        command("convert", data / source, "-o", tmp_path / "x.bdf")
        command("convert", tmp_path / "x.bdf", "-o", tmp_path / "x.edf")
        original, signals = unbraid.read(data / source), edfio.read_edf(tmp_path / "x.edf").signals
        theirs = np.column_stack([signal.data for signal in signals])
        assert_allclose(theirs[: len(original.data)], original.data, atol=1e-9)
        assert [signal.label for signal in signals] == original.labels


def test_wav_npy_and_text_open_elsewhere(tmp_path):
    written = recording()
    for name in ("x.wav", "x.npy", "x.csv", "x.tsv"):
        unbraid.write(tmp_path / name, written)
    sound, rate = soundfile.read(tmp_path / "x.wav")
    assert rate == 250
    assert np.all(np.abs(sound - written.data) <= np.ptp(written.data, 0) / 65536)
    assert_array_equal(np.load(tmp_path / "x.npy"), written.data)
    for name, delimiter in (("x.csv", ","), ("x.tsv", "\t")):
        frame = pd.read_csv(tmp_path / name, sep=delimiter)
        assert_array_equal(frame[LABELS], written.data)
        assert_array_equal(frame["time"], np.arange(1000) / 250)


@pytest.mark.parametrize(
    ("container", "subtype", "channels"),
    [
        *(("WAV", subtype, 3) for subtype in ("PCM_U8", "PCM_32", "DOUBLE", "ULAW", "ALAW")),
        ("WAVEX", "PCM_24", 47),
        ("RF64", "FLOAT", 19),
        *(("FLAC", subtype, 8) for subtype in ("PCM_S8", "PCM_16", "PCM_24")),
    ],
)
def test_sound_equals_soundfile(tmp_path, container, subtype, channels):
    path = tmp_path / ("x.flac" if container == "FLAC" else "x.wav")
    sound = np.random.default_rng(0).uniform(-1, 1, (9001, channels))
    soundfile.write(path, sound, 8000, subtype, format=container)
    ours = unbraid.read(path)
    assert_array_equal(ours.data, soundfile.read(path)[0])
    assert (ours.rate, set(ours.roles)) == (8000, {"audio"})


def test_damaged_flac_is_never_misread(tmp_path):
    path = tmp_path / "x.flac"
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, (40_000, 2)), 8000)
    whole, content = unbraid.read(path).data, bytearray(path.read_bytes())
    path.write_bytes(content[: len(content) // 2])
    with pytest.warns(unbraid.DataWarning, match="cut short"):
        start = unbraid.read(path).data
    assert_array_equal(start, whole[: len(start)])
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(unbraid.InputError, match="damaged"):
        unbraid.read(path)


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "|i1", ">i2", "<u2", ">u4", "<i8", "|b1"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_in_any_layout(tmp_path, dtype, order):
    array = np.random.default_rng(0).uniform(0, 100, (30, 3)).astype(dtype, order=order)
    np.save(tmp_path / "x.npy", array)
    assert_array_equal(unbraid.read(tmp_path / "x.npy").data, array)


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "lz4"])
def test_parquet_columns_of_every_kind(tmp_path, command, compression):
    columns = {
        "small": pa.array([-3, None, 5], pa.int8()),
        "unsigned": pa.array([4_000_000_000, 1, None], pa.uint32()),
        "half": pa.array(np.array([0.5, -2, 8], np.float16)),
        "single": pa.array([0.25, None, -1], pa.float32()),
        "decimal": [decimal.Decimal("-12.34"), None, decimal.Decimal("0.50")],
        "flag": [True, False, None],
        "label": pa.array(["rare, é", None, "common"]).dictionary_encode(),
    }
    pq.write_table(pa.table(columns), tmp_path / "x.parquet", 2, compression=compression)
    command("convert", tmp_path / "x.parquet", "-o", tmp_path / "x.csv")
    assert (tmp_path / "x.csv").read_text(encoding="utf-8").splitlines() == [
        ",".join(columns),
        '-3,4000000000,0.5,0.25,-12.34,True,"rare, é"',
        "NaN,1,-2,NaN,NaN,False,NA",
        "5,NaN,8,-1,0.5,NA,common",
    ]


@pytest.mark.parametrize("share", [0, 1e-4, 0.5, 0.999])
def test_parquet_keeps_missing_values_in_their_rows(tmp_path, command, share):
    numbers = np.random.default_rng(0).random(20_000)
    gaps = numbers < share
    words = np.char.add("w", (np.arange(len(numbers)) % 97).astype(str))
    table = pa.table({"x": pa.array(numbers, mask=gaps), "word": pa.array(words, mask=gaps[::-1])})
    pq.write_table(table, tmp_path / "x.parquet", 9_000)
    command("convert", tmp_path / "x.parquet", "-o", tmp_path / "x.csv")
    ours = pd.read_csv(tmp_path / "x.csv")
    pd.testing.assert_frame_equal(ours.fillna(np.nan), table.to_pandas().fillna(np.nan))


def test_what_pandas_saves_is_a_recording(tmp_path):
    data = recording().data
    moments = pd.date_range(datetime.datetime(2024, 3, 5, 23, 59, 58), periods=1000, freq="4ms")
    pd.DataFrame(data, moments, LABELS).to_parquet(tmp_path / "dated.parquet")
    pd.DataFrame(data, moments, LABELS).to_csv(tmp_path / "dated.csv")
    pd.DataFrame(data, moments.tz_localize("CET")).to_csv(tmp_path / "dated.txt", sep="\t")
    pd.DataFrame(data).to_csv(tmp_path / "plain.csv")
    pd.DataFrame(data).to_csv(tmp_path / "german.csv", sep=";", decimal=",", index=False)
    np.savetxt(tmp_path / "numpy.txt", data)
    for path in tmp_path.iterdir():
        ours = unbraid.read(path)
        assert_array_equal(ours.data[:, np.equal(ours.roles, "sensor")], data, path.name)
        assert ours.rate == (250 if path.stem == "dated" else None), path.name


def test_info_describes_recordings_and_tables(tmp_path, command):
    written = recording()
    unbraid.write(tmp_path / "x.bdf", written)
    summary = json.loads(command("info", tmp_path / "x.bdf", "--json"))
    assert (summary["samples"], summary["rate"], summary["seconds"]) == (1000, 250, 4)
    assert summary["annotations"] == {"Übung": 1}
    assert_allclose([c["max"] for c in summary["channels"]], written.data.max(0), rtol=1e-6)
    (tmp_path / "x.csv").write_text("x,label\n1.5,a\n?,b\n2,a\n")
    assert command("info", tmp_path / "x.csv").splitlines() == [
        "Table: 2 columns, 3 rows",
        "  x      1.5 to 2, 1 missing",
        "  label  a (2), b (1)",
    ]


def limited(limit, size, *arguments):
    """Runs the command under one of the system's resource limits."""
    script = (
        "import resource, signal; from unbraid.__main__ import main;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN);"
        f"resource.setrlimit(resource.{limit}, ({size}, {size})); raise SystemExit(main())"
    )
    line = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=60)


@on_linux
def test_overstated_headers_fit_in_two_gigabytes(tmp_path):
    unbraid.write(tmp_path / "x.edf", recording())
    content = (tmp_path / "x.edf").read_bytes()
    (tmp_path / "x.edf").write_bytes(content[:236] + b"99999999" + content[244:])
    done = limited("RLIMIT_AS", 2 << 30, "convert", tmp_path / "x.edf", "-o", tmp_path / "x.npy")
    assert (done.returncode, len(np.load(tmp_path / "x.npy"))) == (0, 1000)
    assert "cut short" in done.stderr

    with open(tmp_path / "x.model", "wb") as model:
        model.write(struct.pack("<Q", 3 << 30) + b'{"')
        model.truncate(4 << 30)
    done = limited("RLIMIT_AS", 2 << 30, "info", tmp_path / "x.model")
    assert (done.returncode, "limit" in done.stderr) == (1, True)


@on_linux
@pytest.mark.parametrize("name", ["old.csv", "old.edf", "old.wav"])
def test_running_out_of_room_leaves_the_earlier_output(tmp_path, name):
    unbraid.write(tmp_path / "in.bdf", recording(20_000))
    (tmp_path / name).write_text("earlier")
    done = limited("RLIMIT_FSIZE", 50_000, "convert", tmp_path / "in.bdf", "-o", tmp_path / name)
    assert (done.returncode, name in done.stderr) == (1, True)
    assert (tmp_path / name).read_text() == "earlier"
    assert sorted(os.listdir(tmp_path)) == ["in.bdf", name]


@on_linux
def test_a_kill_while_writing_leaves_the_earlier_output(tmp_path):
    np.save(tmp_path / "in.npy", recording(3_000_000).data)
    (tmp_path / "old.csv").write_text("earlier")
    arguments = ["convert", tmp_path / "in.npy", "-o", tmp_path / "old.csv"]
    with subprocess.Popen([sys.executable, "-B", "-m", "unbraid", *arguments]) as process:
        written = 0
        while written < 1_000_000 and process.poll() is None:
            with open(f"/proc/{process.pid}/io") as counters:
                written = int(counters.read().split("wchar:")[1].split()[0])
            time.sleep(0.001)
        process.kill()
    assert (tmp_path / "old.csv").read_text() == "earlier"
