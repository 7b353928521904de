"""The two inputs of `benchmarks.speed.features`. No other benchmark uses their sensors, spacings or lengths."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import mne
import nibabel as nib
import numpy as np
from scipy import ndimage

import peb

_PLACES = np.array([[-44, -30, 12], [30, -80, 20], [-30, 10, 52]])
# Each trial lasts a second, of which this much comes before the stimulus.
_BASELINE = 0.25
SEED = 9100


@dataclass
class Inputs:
    """Everything is made when it is first asked for, which is before the clock starts. Files go in `folder`."""

    folder: Path
    meg: bool
    montage: str
    sfreq: int
    spacing: str
    grid_mm: int
    trials: int
    n_subjects: int
    parcels: int
    # For prediction: the rows of a table, and the voxels along a cube.
    cohort: int
    side: int

    @cached_property
    def info(self) -> mne.Info:
        return peb.simulate.sensors(meg=self.meg, montage=self.montage, sfreq=self.sfreq)

    @cached_property
    def forward(self) -> mne.Forward:
        return peb.forward.template_forward(self.info, spacing=self.spacing)

    @cached_property
    def volume(self) -> mne.Forward:
        sphere = mne.make_sphere_model(head_radius=0.088)
        src = mne.setup_volume_source_space(pos=float(self.grid_mm), sphere=sphere)
        return mne.make_forward_solution(self.info, None, src, sphere)

    @cached_property
    def labels(self) -> list[mne.Label]:
        return peb.forward.template_labels(self.parcels)

    @cached_property
    def subjects(self) -> list[tuple[mne.Evoked, mne.Covariance]]:
        times = np.arange(self.sfreq) / self.sfreq - _BASELINE
        waves = 40e-9 * np.exp(-0.5 * ((times - np.c_[[0.09, 0.16, 0.3]]) / 0.025) ** 2)
        stc = peb.simulate.patches(self.forward, _PLACES, waves, sfreq=self.sfreq, tmin=times[0])
        seeds = range(SEED, SEED + self.n_subjects)
        made = [peb.simulate.recording(self.forward, self.info, stc, nave=120, random_state=seed) for seed in seeds]
        return [(evoked.set_eeg_reference(projection=True), cov) for evoked, cov in made]

    @property
    def evoked(self) -> mne.Evoked:
        return self.subjects[0][0]

    @property
    def cov(self) -> mne.Covariance:
        return self.subjects[0][1]

    @cached_property
    def raw(self) -> mne.io.Raw:
        """The response over and over, in noise with the covariance of a single trial."""
        white = np.random.default_rng(SEED).standard_normal((self.info["nchan"], self.trials * self.sfreq))
        data = np.tile(self.evoked.data, self.trials) + np.linalg.cholesky(self.cov.data) @ white
        return mne.io.RawArray(data, self.evoked.info)

    @cached_property
    def epochs(self) -> mne.Epochs:
        data = np.stack(np.split(self.raw.get_data(), self.trials, axis=1))
        return mne.EpochsArray(data, self.raw.info, tmin=-_BASELINE, baseline=(None, 0))

    @cached_property
    def few_epochs(self) -> mne.Epochs:
        """Few enough that both sides return a list of their source time courses."""
        return self.epochs[:24]

    @cached_property
    def image(self) -> nib.Nifti1Image:
        """Smooth z scores in MNI, in voxels of half the grid's spacing, with some dozens of clusters by chance."""
        side = self.grid_mm / 2
        noise = np.random.default_rng(SEED).standard_normal((np.array([160, 200, 160]) / side).astype(int))
        smooth = ndimage.gaussian_filter(noise, 5 / side, mode="wrap")
        affine = nib.affines.from_matvec(side * np.eye(3), [-80, -115, -70])
        return nib.Nifti1Image((1.1 * smooth / smooth.std()).astype(np.float32), affine)

    @cached_property
    def fit(self) -> peb.Inversion:
        return peb.invert(self.evoked, self.forward, self.cov)

    @cached_property
    def operator(self) -> mne.minimum_norm.InverseOperator:
        return mne.minimum_norm.make_inverse_operator(self.evoked.info, self.forward, self.cov)

    @cached_property
    def files(self) -> Path:
        """`folder`, with the files that the commands and `benchmarks.speed.peers` read."""
        mne.write_forward_solution(self.folder / "a-fwd.fif", self.forward)
        self.cov.save(self.folder / "a-cov.fif")
        for number, (evoked, _) in enumerate(self.subjects):
            evoked.save(self.folder / f"{number}-ave.fif")
        for number in range(2):
            self.raw.save(self.folder / f"{number}_raw.fif")
        for label in self.labels:
            label.save(self.folder / label.name)
        for table, ending, count in (("evoked.csv", "-ave.fif", self.n_subjects), ("raw.csv", "_raw.fif", 2)):
            rows = (f"{number},{number}{ending},a-fwd.fif,a-cov.fif\n" for number in range(count))
            (self.folder / table).write_text("id,data,forward,cov\n" + "".join(rows))
        return self.folder


SIZES = {
    "small": partial(
        Inputs,
        meg=False,
        montage="biosemi32",
        sfreq=128,
        spacing="ico3",
        grid_mm=14,
        trials=36,
        n_subjects=3,
        parcels=9,
        cohort=70,
        side=7,
    ),
    "large": partial(
        Inputs,
        meg=True,
        montage="biosemi128",
        sfreq=480,
        spacing="ico4",
        grid_mm=6,
        trials=110,
        n_subjects=5,
        parcels=60,
        cohort=900,
        side=14,
    ),
}
