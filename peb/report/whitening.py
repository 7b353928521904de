"""The figure that shows whether a noise covariance fits a recording."""

from collections.abc import Mapping

import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from peb.forward.channels import common_channels
from peb.forward.subspace import Stretch
from peb.inverse.recording import remove_baseline
from peb.inverse.tables import Z_95
from peb.noise import CovarianceComparison
from peb.noise.spatial import whiten
from peb.report.figures import prepared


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
    for axes in (top, bottom):
        axes.margins(x=0)
        axes.spines[["top", "right"]].set_visible(False)
        for text in axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False).get_texts():
            text.set_parse_math(False)
    return figure


def _exact(cov: mne.Covariance) -> mne.Covariance:
    """Without the count of samples, for which whitening would load it and so hide its faults."""
    return mne.Covariance(cov.data, cov.ch_names, cov["bads"], cov["projs"], nfree=0)


def _draw_butterfly(axes: Axes, times: np.ndarray, name: str, values: np.ndarray) -> None:
    axes.plot(times, values.T, color="0.2", linewidth=0.4, alpha=0.4)
    for bound, label in ((Z_95, f"±{Z_95}"), (-Z_95, None)):
        axes.axhline(bound, color="#c44e52", linestyle="--", label=label)
    title = f"{name}: rank {len(values)}"
    if (baseline := times < 0).any():
        title += f", {np.mean(np.abs(values[:, baseline]) < Z_95):.1%} of the baseline within ±{Z_95}"
    axes.set_title(title, parse_math=False)
    axes.set_ylabel("Whitened response (SD of the noise)")


def _draw_powers(axes: Axes, times: np.ndarray, whitened: dict[str, np.ndarray]) -> None:
    for at, (name, values) in enumerate(whitened.items()):
        axes.plot(times, np.mean(values**2, axis=0), linewidth=1 if at else 2.5, label=name)
    axes.axhline(1, color="0.2", linestyle="--")
    axes.set(xlabel="Time (ms)", ylabel="Whitened global field power", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
