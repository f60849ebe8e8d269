"""Runs the examples in the README and docs: each page's blocks in order, in one folder.

``python`` blocks are run, as are the lines of ``console`` blocks that start with "$ ". Blocks of
any other kind, such as ``sh``, are not. A page may use the synthetic files that `samples` makes.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import unbraid

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
    if BLOCK.search(page.read_text("utf-8"))
]


def pulses(times, width, samples, rate):
    return np.exp(-(((np.arange(samples)[:, None] / rate - times) / width) ** 2)).sum(axis=1)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("samples"), np.random.default_rng(0)

    # eeg.edf: a minute with blinks, and an EOG channel.
    labels = ["Fp1", "Fp2", "Fz", "C3", "C4", "Pz", "O1", "O2", "EOG"]
    blinks = 150 * pulses(np.cumsum(random.uniform(2, 6, 14)), 0.1, 7680, 128)
    eeg = random.laplace(size=(7680, 8)) @ random.normal(0, 3, size=(8, 9))
    eeg += np.outer(blinks, [1, 1, 0.5, 0.2, 0.2, 0.1, 0, 0, 2])
    unbraid.write(folder / "eeg.edf", unbraid.Recording(eeg, 128.0, labels, ["uV"] * 9))

    # room.wav: two talkers, each nearer to one of two microphones.
    talkers = random.normal(size=(32_000, 2)) * np.repeat(random.exponential(size=(40, 2)), 800, 0)
    room = (talkers + 0.7 * np.roll(talkers[:, ::-1], 5, axis=0)) / 30
    unbraid.write(folder / "room.wav", unbraid.Recording(room, 8000.0))

    # ecg1.edf to ecg3.edf: two leads, where one beat in ten is wide and annotated "V".
    for n in (1, 2, 3):
        beats = np.cumsum(random.uniform(0.7, 0.9, 110))
        beats = beats[beats < 79]
        wide = beats[3::10]
        ecg = pulses(np.setdiff1d(beats, wide), 0.015, 8000, 100) - pulses(wide, 0.06, 8000, 100)
        ecg = np.outer(ecg, [1, 0.6]) + random.normal(0, 0.03, size=(8000, 2))
        marks = [(time, 0.0, "V") for time in wide]
        unbraid.write(
            folder / f"ecg{n}.edf", unbraid.Recording(ecg, 100.0, ["I", "II"], annotations=marks)
        )

    # abdomen.edf: three leads of a mother's heart, and of a faster and fainter one.
    mother = pulses(np.arange(0.4, 20, 0.77), 0.018, 5000, 250)
    foetus = pulses(np.arange(0.3, 20, 0.43), 0.008, 5000, 250)
    leads = np.outer(mother, [1, -0.7, 0.5]) + np.outer(foetus, [0.1, 0.2, -0.15])
    leads += random.normal(0, 0.01, size=leads.shape)
    unbraid.write(folder / "abdomen.edf", unbraid.Recording(leads, 250.0, ["A1", "A2", "A3"]))

    # patients.csv: numbers, text and gaps, and a column "diagnosis" that is rarely "sick".
    age, tsh = random.integers(20, 90, 600), random.lognormal(size=600).round(2)
    table = {"age": age, "sex": random.choice(["F", "M", None], 600), "tsh": tsh}
    table["diagnosis"] = np.where(tsh > 5, "sick", "well")
    pd.DataFrame(table).to_csv(folder / "patients.csv", index=False)
    return folder


@pytest.mark.filterwarnings("ignore::unbraid.DataWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run(page, samples, tmp_path, monkeypatch):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    environment = os.environ | {
        "PYTHON": sys.executable,
        "PYTHONPATH": str(Path(unbraid.__file__).parents[1]),
    }

    scope = {}
    for kind, code in blocks:
        if kind == "python":
            exec(compile(code, str(page), "exec"), scope)
            continue
        lines = re.findall(r"^\$ ((?:.*\\\n)*.*)", code, re.MULTILINE)
        assert lines, f"a console block has no line that starts with '$ ':\n{code}"
        for line in lines:
            script = f'unbraid() {{ "$PYTHON" -m unbraid "$@"; }}\n{line}'
            done = subprocess.run(
                ["sh", "-c", script],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=300,
            )
            assert done.returncode == 0, f"{line}\n{done.stderr.decode()}"
