"""The figures that show whether a noise covariance fits a recording, and whether a fit leaves only noise."""

from collections.abc import Mapping

import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from peb.noise import CovarianceComparison
from peb.noise.spatial import whiten
from peb.report.canvas import INK, RED, draw_butterfly, open_frame, prepared, time_axis
from peb.results import Inversion
from peb.results.recording import remove_baseline
from peb.results.tables import Z_95
from peb.sensors.channels import common_channels
from peb.sensors.subspace import Stretch


def plot_whitening(
    evoked: mne.Evoked | mne.BaseEpochs,
    noise_cov: mne.Covariance | CovarianceComparison | Mapping[str, mne.Covariance],
    figure: Figure | None = None,
) -> Figure:
    """The response whitened by the first covariance, and its global field power under each.

    Where there is only noise, 95% of the whitened values lie within ±1.96, and the global field power, which is their
    mean square, is 1.

    Parameters
    ----------
    evoked : mne.Evoked or mne.Epochs
        Epochs are averaged.
    noise_cov : mne.Covariance, a dict of them by name, or the result of `peb.noise.compare_covariances`
        Of single trials.
    """
    evoked = evoked.average() if isinstance(evoked, mne.BaseEpochs) else evoked
    if isinstance(noise_cov, mne.Covariance):
        noise_cov = {noise_cov.get("method") or "covariance": noise_cov}
    named = noise_cov.covariances if isinstance(noise_cov, CovarianceComparison) else noise_cov
    usable = isinstance(named, Mapping) and named and all(isinstance(cov, mne.Covariance) for cov in named.values())
    if not (usable and isinstance(evoked, mne.Evoked)):
        raise TypeError(
            f"The arguments are a {type(evoked).__name__} and a {type(noise_cov).__name__}; pass an mne.Evoked or "
            "mne.Epochs, then an mne.Covariance, a dict of them or the result of peb.noise.compare_covariances."
        )
    channels = common_channels([evoked], [], list(named.values()))
    data = remove_baseline(channels.take(evoked.data, evoked.ch_names, "the data"), evoked, "auto")
    whitened = {
        str(name): whiten(channels, [Stretch(data, evoked.info)], _exact(cov), evoked.nave, {}).whitener @ data
        for name, cov in named.items()
    }
    figure = prepared(figure, 6)
    top, bottom = figure.subplots(2, sharex=True)
    _draw_butterfly(top, 1e3 * evoked.times, *next(iter(whitened.items())))
    _draw_powers(bottom, 1e3 * evoked.times, whitened)
    bottom.axhline(1, color=INK, linestyle="--")
    for axes in (top, bottom):
        axes.margins(x=0)
        open_frame(axes)
        for text in axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False).get_texts():
            text.set_parse_math(False)
    return figure


def plot_residuals(fit: Inversion, figure: Figure | None = None) -> Figure:
    """What the currents leave of the whitened response, and the global field power of both.

    If only noise is left, 95% of it lies within ±1.96, and its power is 1. Without a noise covariance the unit is
    instead the root mean square of each sensor type's data. With several conditions, pass ``fit[name]``.
    """
    times, window = 1e3 * fit.only.times, fit.window(fit.only)
    data, fitted = (np.sqrt(fit.only.nave / fit.filter.nave) * fit.sensors.whitener @ each for each in fit.at_sensors)
    residual, figure = data - fitted, prepared(figure, 2.7)
    left, right = figure.subplots(1, 2)
    draw_butterfly(left, times, residual, INK)
    _draw_powers(right, times, {"Measured": data, "Residual": residual})
    if fit.sensors.has_covariance:
        for axes, level in ((left, Z_95), (left, -Z_95), (right, 1)):
            axes.axhline(level, color=RED, linestyle="--", linewidth=1)
        left.set_title(f"{np.mean(np.abs(residual[:, window]) < Z_95):.1%} within ±{Z_95} in the window", size="medium")
        left.set_ylabel("Residual (SD of the noise)")
    else:
        left.set_ylabel("Residual (RMS of the data)")
    top = 1.15 * max(np.abs(residual[:, window]).max(), Z_95 * fit.sensors.has_covariance) or 1
    left.set(xlabel="Time (ms)", ylim=(-top, top))
    right.legend(loc="lower center", bbox_to_anchor=(0.5, 0.97), ncols=2, frameon=False)
    for axes in (left, right):
        time_axis(axes, times, window)
    return figure


def _exact(cov: mne.Covariance) -> mne.Covariance:
    """Without the count of samples, for which whitening would load it and so hide its faults."""
    return mne.Covariance(cov.data, cov.ch_names, cov["bads"], cov["projs"], nfree=0)


def _draw_butterfly(axes: Axes, times: np.ndarray, name: str, values: np.ndarray) -> None:
    axes.plot(times, values.T, color="0.2", linewidth=0.4, alpha=0.4)
    for bound, label in ((Z_95, f"±{Z_95}"), (-Z_95, None)):
        axes.axhline(bound, color=RED, linestyle="--", label=label)
    title = f"{name}: rank {len(values)}"
    if (baseline := times < 0).any():
        title += f", {np.mean(np.abs(values[:, baseline]) < Z_95):.1%} of the baseline within ±{Z_95}"
    axes.set_title(title, parse_math=False)
    axes.set_ylabel("Whitened response (SD of the noise)")


def _draw_powers(axes: Axes, times: np.ndarray, whitened: dict[str, np.ndarray]) -> None:
    for at, (name, values) in enumerate(whitened.items()):
        axes.plot(
            times, np.mean(values**2, axis=0), linewidth=1 if at else 2.5, label=name, marker="o" * (len(times) == 1)
        )
    axes.set(xlabel="Time (ms)", ylabel="Global field power")
    if not any(map(np.any, whitened.values())):
        return
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    steps = (1, 1.5, 2, 3, 5, 7) if high < 8 * low else (1, 3) if high < 1e3 * low else (1,)
    axes.yaxis.set_major_locator(LogLocator(subs=steps))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
