"""Continuous recordings in which one spoken digit is rare, joined from the FSDD clips."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import soundfile

RATE = 8_000
SPEAKERS = ["george", "jackson", "lucas", "nicolas", "theo", "yweweler"]


def join(
    clips: Path,
    path: Path,
    digit: int,
    keywords: int,
    speakers: Collection[str],
    takes: Collection[int],
    seed: int,
) -> Path:
    """Write a recording with `keywords` of the digit among 49 times as many other digits.

    Each clip has its own gain and pause, over noise about 20 dB below the speech. The spans of
    the digit go in an Audacity label file beside the recording.
    """
    random = np.random.default_rng(seed)

    def drawn(digits: list[int], count: int) -> list[tuple[int, Path]]:
        pool = [(d, clips / f"{d}_{s}_{t}.wav") for d in digits for s in speakers for t in takes]
        order = random.permutation(len(pool))
        return [pool[order[n % len(pool)]] for n in range(count)]

    words = drawn([digit], keywords) + drawn([d for d in range(10) if d != digit], 49 * keywords)
    sounds = {clip: soundfile.read(clip, dtype="float32")[0] for _, clip in set(words)}
    parts, labels, length = [], [], 0
    for index in random.permutation(len(words)):
        spoken, sound = words[index][0], sounds[words[index][1]]
        pause = np.zeros(int(random.uniform(0.1, 0.7) * RATE), np.float32)
        parts += [pause, sound * float(0.03 * 2 ** random.uniform(-1, 1) / sound.std())]
        start, length = length + len(pause), length + len(pause) + len(sound)
        if spoken == digit:
            labels.append(f"{start / RATE:.4f}\t{length / RATE:.4f}\tkeyword\n")
    noise = 0.003 * random.standard_normal(length, np.float32)
    soundfile.write(path, (np.concatenate(parts) + noise).clip(-1, 1), RATE, "PCM_16")
    path.with_suffix(".txt").write_text("".join(labels))
    return path
