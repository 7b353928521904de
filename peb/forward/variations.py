"""What another coregistration or skull would do to any lead field, as a matrix on the channels.

A forward model does not hold its conductor, so it cannot be computed again. But moving the head or changing the skull
turns the fields of all sources in much the same way, and that map can be learned on a sphere.
"""

from collections.abc import Iterable, Mapping
from functools import reduce

import mne
import numpy as np
from scipy.spatial.transform import Rotation

from peb.anatomy.fsaverage import CONDUCTIVITY
from peb.sensors.channels import Channels

# The prior standard deviation of each parameter. The head moves among the sensors along and about the axes of the head
# frame, and the skull's conductivity is multiplied by exp(log_skull).
COREGISTRATION = {f"shift_{axis}_mm": 4.0 for axis in "xyz"} | {f"turn_{axis}_deg": 2.0 for axis in "xyz"}
SKULL = {"log_skull": 0.7}

# The centre of a head in its own frame, in m, and the radii of brain, skull and scalp as shares of the last.
_CENTRE, _RADII = np.array([0.0, 0.01, 0.045]), (0.87, 0.94, 1.0)
_PROBES = 400
# Field patterns below this share of the strongest one's power are left as they are.
_WEAKEST = 1e-5


class Variations:
    """Maps on `channels` for the parameters in `names`, each good to about three prior standard deviations."""

    def __init__(self, info: mne.Info, forward: mne.Forward, channels: Channels, names: Iterable[str]) -> None:
        self.info, self.channels = info, channels
        distances = np.linalg.norm(channels.places(forward["info"])[channels.of("eeg")] - _CENTRE, axis=1)
        self.radius = float(np.median(distances)) if len(distances) else None
        points = forward["source_rr"][:: 1 + forward["nsource"] // _PROBES] - _CENTRE
        if self.radius:
            points = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True) / (0.84 * self.radius), 1)
        self.src = mne.setup_volume_source_space(
            pos={"rr": points + _CENTRE, "nn": np.tile([0.0, 0, 1], (len(points), 1))}, verbose="error"
        )
        sphere = self._sphere(0.0)
        base = self._fields(np.eye(4), sphere)
        inverse, self.terms = self._inverse(base), {}
        together = np.equal.outer(channels.of("eeg"), channels.of("eeg"))
        for name in names:
            scale = (COREGISTRATION | SKULL)[name]
            steps = (2 * scale, -2 * scale)
            if name in SKULL:
                up, down = (self._fields(np.eye(4), self._sphere(step)) for step in steps)
            else:
                up, down = (self._fields(_move(name, step), sphere) for step in steps)
            slope, bend = (up - down) / (4 * scale), (up + down - 2 * base) / (8 * scale**2)
            self.terms[name] = [each @ inverse * together for each in (slope, bend)]

    def __call__(self, values: Mapping[str, float]) -> np.ndarray:
        """The map for these parameters, shape (channels, channels): quadratic in each, and applied in turn."""
        same = np.eye(len(self.channels.names))
        maps = (same + value * (self.terms[name][0] + value * self.terms[name][1]) for name, value in values.items())
        return reduce(np.matmul, maps, same)

    def _sphere(self, log_skull: float) -> mne.bem.ConductorModel:
        sigmas = np.array(CONDUCTIVITY) * np.exp([0, log_skull, 0])
        return mne.make_sphere_model(_CENTRE, self.radius, relative_radii=_RADII, sigmas=sigmas, verbose="error")

    def _fields(self, move: np.ndarray, sphere: mne.bem.ConductorModel) -> np.ndarray:
        """The probes' fields after the head's `move`, which is the opposite move of the sensors."""
        eeg, info, back = self.channels.of("eeg"), self.info.copy(), np.linalg.inv(move)
        used = set(self.channels.names)
        if not eeg.all():
            info["dev_head_t"]["trans"] = back @ info["dev_head_t"]["trans"]
        electrodes = mne.pick_types(info, eeg=True, exclude=())
        for pick in electrodes:
            info["chs"][pick]["loc"][:3] = mne.transforms.apply_trans(back, info["chs"][pick]["loc"][:3])
        info = mne.pick_info(
            info, [at for at, name in enumerate(info.ch_names) if at not in electrodes or name in used]
        )
        made = mne.make_forward_solution(info, None, self.src, sphere, meg=not all(eeg), eeg=any(eeg), verbose="error")
        fields = self.channels.take(made["sol"]["data"], made["sol"]["row_names"], "the sphere model").astype(float)
        fields[eeg] -= fields[eeg].sum(axis=0) / max(eeg.sum(), 1)
        return fields

    def _inverse(self, fields: np.ndarray) -> np.ndarray:
        """A regularised inverse of the MEG rows and of the EEG rows apart: a sphere ties them too closely."""
        inverse, scales = np.zeros(fields.T.shape), np.ones(len(fields))
        for kind in set(self.channels.types):
            scales[self.channels.of(kind)] = np.linalg.norm(fields[self.channels.of(kind)]) or 1
        for used in filter(np.any, (self.channels.of("mag", "grad"), self.channels.of("eeg"))):
            left, values, right = np.linalg.svd(fields[used] / scales[used, None], full_matrices=False)
            inverse[:, used] = right.T * (values / (values**2 + _WEAKEST * values[0] ** 2)) @ left.T / scales[used]
        return inverse


def _move(name: str, value: float) -> np.ndarray:
    pose, move = value * (np.array(list(COREGISTRATION)) == name), np.eye(4)
    move[:3, :3] = Rotation.from_rotvec(pose[3:], degrees=True).as_matrix()
    move[:3, 3] = pose[:3] / 1e3 + _CENTRE - move[:3, :3] @ _CENTRE
    return move
