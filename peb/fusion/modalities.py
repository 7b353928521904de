"""MEG and EEG stacked under common sources: the gain between them, and what each adds to a fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from peb.reml.gain import ModalityGain

# No error in a skull makes EEG this much stronger than its lead field says. Beyond it, the MEG is what is too weak.
_STRONGEST_EEG = 6.0
# A modality holds no response if the share of it that the currents explain is below this fraction of another's, and
# that is at least the second value. Its silence would count as evidence against every source that it should have seen.
_SILENT, _EXPLAINED = 0.1, 0.07
# Modes with less than this share of the strongest one's power hold no field to be split.
_EMPTY = 1e-9


@dataclass(frozen=True, eq=False)
class Modalities:
    """How the spatial modes mix the modalities.

    Attributes
    ----------
    masks : dict of ndarray, shape (channels,)
        The channels of each modality.
    parts : dict of ndarray, shape (modes, modes)
        Takes a source's field to what one modality's channels put into it. They sum to the identity.
    patterns : ndarray, shape (channels, modes)
        Takes the modes back to the channels, each in units of its type's noise.
    powers : ndarray, shape (modes,)
        Of an average source.
    excesses : dict
        The multiple of a modality's noise that was added before whitening.
    """

    masks: dict[str, np.ndarray]
    parts: dict[str, np.ndarray]
    patterns: np.ndarray
    powers: np.ndarray
    excesses: dict[str, float]

    def unknown_gain(self) -> ModalityGain:
        """The gain of EEG against MEG, before it is learned; known to be 1 unless there are both."""
        return ModalityGain(self.parts["eeg"]) if "eeg" in self.parts and len(self.parts) > 1 else ModalityGain()

    def table(
        self, gain: ModalityGain, recorded: np.ndarray, fitted: np.ndarray, noise: np.ndarray, precision: np.ndarray
    ) -> pd.DataFrame:
        """`Inversion.modalities`.

        `fitted` are the modes that the currents give for the channels `recorded`, and `noise` is the learned noise.
        `precision` is S N⁻¹ for the covariances S and N of signal and all else; its trace is the precision that the
        data add to the sources, in units of their prior's.
        """
        rows, on_meg = [], meg_gain(gain)
        added = {name: max(np.vdot(part.T, precision), 0) for name, part in self.parts.items()}
        for name, used in self.masks.items():
            patterns, factor = self.patterns[used], on_meg * np.exp(gain.log * (name == "eeg"))
            missed = np.sum((recorded[used] - patterns @ fitted) ** 2) / np.sum(recorded[used] ** 2)
            rows.append(
                {
                    "modality": name,
                    "channels": int(used.sum()),
                    "weight": np.sum(patterns**2)
                    / np.vdot(patterns @ noise, patterns)
                    / (1 + self.excesses.get(name, 0)),
                    "gain": factor,
                    "gain_std": factor * gain.log_std * ((name == "eeg") == (on_meg == 1)),
                    "variance_explained": 1 - missed,
                    "precision_share": added[name] / total if (total := sum(added.values())) else np.nan,
                }
            )
        return pd.DataFrame(rows)


def split_modalities(
    masks: dict[str, np.ndarray],
    operator: np.ndarray,
    scatter: np.ndarray,
    patterns: np.ndarray,
    excesses: dict[str, float],
) -> Modalities:
    """Split the modes of `operator` (modes, channels), which make the `scatter` of the sources' fields diagonal."""
    products = scatter @ operator.T
    powers = np.einsum("ij,ji->i", operator, products).clip(0)
    regression = products / (powers + _EMPTY * powers.max())
    parts = {name: operator[:, used] @ regression[used] for name, used in masks.items()}
    return Modalities(masks, parts, patterns, powers, excesses)


def silent_modality(table: pd.DataFrame) -> pd.DataFrame:
    """The worst row of a `Modalities.table` if it holds only noise, as it stands once left out; otherwise no row."""
    explained = table["variance_explained"].to_numpy()
    if not (np.nanmax(explained) > _EXPLAINED and np.nanmin(explained) < _SILENT * np.nanmax(explained)):
        return table[:0]
    silent = table.nsmallest(1, "variance_explained")
    return silent.assign(weight=0.0, gain=1.0, gain_std=0.0, variance_explained=0.0, precision_share=0.0)


def meg_gain(gain: ModalityGain) -> float:
    """The factor on the MEG lead field. The skull hardly changes it, so it is 1 unless the MEG has lost its signal."""
    return float(np.exp(-gain.log)) if gain.log > np.log(_STRONGEST_EEG) else 1.0
