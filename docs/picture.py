"""Draws the README's picture: `python docs/picture.py r01.edf docs/foetal.png`."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import butter, sosfiltfilt

import unbraid

recording = unbraid.read(sys.argv[1])
leads = recording.data[:, [label.startswith("Abdomen") for label in recording.labels]]
filtered = sosfiltfilt(butter(4, (10, 45), "bandpass", fs=recording.rate, output="sos"), leads, 0)
sources = unbraid.ICA().fit_transform(filtered)
time = np.arange(len(leads)) / recording.rate
shown = (time >= 20) & (time < 24)
beats = [a.onset for a in recording.annotations if 20 <= a.onset < 24]

figure, axes = plt.subplots(1, 2, figsize=(11, 3.4), layout="constrained")
panels = [("Four abdominal leads", leads, "#667085"), ("Their sources", sources, "#1769aa")]
for plot, (title, signals, colour) in zip(axes, panels, strict=True):
    for lane, signal in enumerate(signals[shown].T):
        centred = signal - np.median(signal)
        plot.plot(time[shown], 0.48 * centred / np.abs(centred).max() - lane, colour, lw=0.8)
    plot.plot(beats, [0.62] * len(beats), "v", color="#d9480f", ms=5)
    plot.set(title=title, xlabel="Seconds", yticks=[], xlim=(20, 24))
    plot.spines[["left", "right", "top"]].set_visible(False)
figure.savefig(sys.argv[2], dpi=130)
