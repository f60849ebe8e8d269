"""Seed the fuzz targets, run them side by side, and print how often each ran.

Needs cargo-fuzz and edfio. It works on stable Rust, as the parsers have no unsafe code for a
sanitiser to check. Inputs that fail are left in fuzz/artifacts.
"""

import argparse
import io
import os
import re
import struct
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import edfio
import numpy as np

HERE = Path(__file__).resolve().parent
SEPARATOR = b"\n~~~~\n"
SAMPLES = (np.arange(24).reshape(8, 3) * 37 % 101).astype("<i2")
TEXTS = [
    "time,a,b\n0,1.5,-2\n0.25,3e2,NA\n0.5,5,6\n",
    'Title;;\r\n\r\nDate;x;label\r\n;(mV);\r\n01.02.2024 12:00:00,5;"1.234,5";"a ""b"""\r\n'
    "01.02.2024 12:00:01;2,5;c\r\n01.02.2024 12:00:02;?;d\r\n",
    "# left right\n  1.0   2.0\n -3.5   4.25\n",
    "1.5\t2.5\tcough\n\\\t100\t200\n3\t3\tclick\n",
    "sample,duration (ms),symbol\n67,10,+\n197,,N\n",
]


def edf(signal: type, file: type) -> bytes:
    signals = [signal(SAMPLES[:, 0] / 8, 4, label="Fp1"), signal(SAMPLES[:2, 1] / 8, 1)]
    notes = [edfio.EdfAnnotation(0.5, 1, "BAD_missing"), edfio.EdfAnnotation(1.5, None, "blink")]
    buffer = io.BytesIO()
    file(signals, annotations=notes).write(buffer)
    return buffer.getvalue()


def wav(width: int) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as sound:
        sound.setparams((2, width, 8000, 0, "NONE", ""))
        sound.writeframes(SAMPLES.tobytes())
    return buffer.getvalue()


def npy(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def wfdb(form: str) -> bytes:
    header = f"x 2 360 4\nx.dat {form} 200(3)/mV 11 1024 9 0 0 II\nx.dat {form} 0\n"
    marks = struct.pack("<8H", 1 << 10 | 2, 59 << 10, 0, 9, 22 << 10, 63 << 10 | 2, 0x4E28, 0)
    return SEPARATOR.join([header.encode(), SAMPLES.tobytes(), marks])


def brainvision(order: str) -> bytes:
    header = (
        "[Common Infos]\nDataFile=x.eeg\nMarkerFile=x.vmrk\nDataFormat=BINARY\nDataPoints=8\n"
        f"DataOrientation={order}\nNumberOfChannels=3\nSamplingInterval=4000\n[Binary Infos]\n"
        "BinaryFormat=INT_16\nDataOffset=0\nTrailerSize=0\n[Channel Infos]\nCh1=Fp1,,0.5,uV\n"
    )
    markers = b"[Marker Infos]\nMk1=Stimulus,S 1,3,2,0\n"
    return SEPARATOR.join([header.encode(), SAMPLES.tobytes(), markers])


def model(path: Path) -> bytes:
    content = path.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    return content[8:end] + b"\0" + content[end:]


def seeds() -> dict[str, list[bytes]]:
    texts = [text.encode() for text in TEXTS] + [TEXTS[0].encode("utf-16")]
    edfs = [edf(edfio.EdfSignal, edfio.Edf), edf(edfio.BdfSignal, edfio.Bdf)]
    forms = ["8", "16x2:1+2", "24", "61", "80", "212", "310", "311"]
    return {
        "edf": [*edfs, edfs[0].replace(b"EDF+C", b"EDF+D").replace(b"+1\x14", b"+7\x14")],
        "wav": [wav(width) for width in (1, 2, 3, 4)] + [wav(2).replace(b"RIFF", b"RF64")],
        "npy": [npy(SAMPLES), npy(SAMPLES.T.astype(">f4")), npy(np.arange(9) / 4)],
        "text": texts,
        "table": texts,
        "labels": texts,
        "stream": [b"\x0a\x09" + text for text in texts],
        "wfdb": [wfdb(form) for form in forms],
        "brainvision": [brainvision("MULTIPLEXED"), brainvision("VECTORIZED")],
        "model": [model(path) for path in HERE.parent.glob("crates/*/tests/**/*.model")],
    }


def main() -> int:
    corpora = seeds()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(corpora)} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="how long each runs")
    arguments = parser.parse_args()
    options = ["--sanitizer", "none", "--debug-assertions", "--codegen-units", "16"]
    subprocess.run(["cargo", "fuzz", "build", *options], cwd=HERE, check=True)
    limits = [f"-max_total_time={arguments.seconds}", "-timeout=60", "-malloc_limit_mb=512"]
    failed = False
    # The targets write each input to a file, which is quickest in memory.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as work:
        runs = {}
        for target in arguments.targets or corpora:
            (corpus := HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
            (artifacts := HERE / "artifacts" / target).mkdir(parents=True, exist_ok=True)
            for number, seed in enumerate(corpora[target]):
                (corpus / f"seed{number}").write_bytes(seed)
            binary = next(HERE.glob(f"target/*/release/{target}"))
            line = [
                binary,
                corpus,
                *limits,
                "-print_final_stats=1",
                f"-artifact_prefix={artifacts}/",
            ]
            with (artifacts / "log").open("w") as log:
                runs[target] = subprocess.Popen(line, stderr=log, env=os.environ | {"TMPDIR": work})
        for target, run in runs.items():
            failed |= run.wait() != 0
            report = (HERE / "artifacts" / target / "log").read_text(errors="replace")
            count = int(re.findall(r"number_of_executed_units: (\d+)", report)[-1])
            print(f"{target:12} {count:>12,} runs  {'FAILED' if run.returncode else 'no fault'}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
