import mne
import numpy as np
import pytest
from mne.transforms import apply_trans, rotation, translation

import peb
from peb.anatomy import fsaverage
from peb.forward.registration import Scalp, register
from tests.scenes import mni


def digitised(move, fiducials=None):
    """Electrodes on the template's own scalp, after `move` takes its head frame to another."""
    to_head = move @ np.linalg.inv(fsaverage.template_head_to_mni())
    skin = fsaverage.template_scalp()["rr"]
    points = apply_trans(to_head, skin[skin[:, 2] > -0.03][::12])
    left, nasion, right = apply_trans(to_head, fsaverage.template_fiducials()) if fiducials is None else fiducials
    names = [f"E{number}" for number in range(len(points))]
    montage = mne.channels.make_dig_montage(
        dict(zip(names, points, strict=True)), nasion, left, right, coord_frame="head"
    )
    return mne.create_info(names, 100.0, "eeg").set_montage(montage), to_head


@pytest.mark.parametrize("scale", [0.75, 1.0, 1.1])
@pytest.mark.parametrize("made_up", [False, True])
def test_registration_recovers_the_head_whatever_the_fiducials(scale, made_up, log):
    move = translation(0.002, -0.004, 0.005) @ rotation(0.04, 0.02, -0.03) @ np.diag([scale] * 3 + [1])
    info, to_head = digitised(move, 0.12 * np.array([[-1, 0, 0], [0, 1, 0], [1, 0, 0]]) if made_up else None)
    cortex = fsaverage.template_source_space("ico3")[0]["rr"]
    errors = np.linalg.norm(apply_trans(register(info, Scalp.load()) @ to_head, cortex) - cortex, axis=1)
    assert errors.mean() < 0.004
    assert ("fiducials disagree" in log.text) == made_up


def test_the_mri_frame_is_mni_even_after_saving(forward, tmp_path):
    expected = 1e3 * np.vstack([hemi["rr"][hemi["vertno"]] for hemi in fsaverage.template_source_space("oct5")])
    mne.write_forward_solution(tmp_path / "a-fwd.fif", forward)
    for each in (forward, mne.read_forward_solution(tmp_path / "a-fwd.fif")):
        np.testing.assert_allclose(mni(each), expected, atol=1e-3)


def test_meg_fields_resemble_those_of_a_sphere(forward, info):
    points = forward["source_rr"][::50]
    src = mne.setup_volume_source_space(pos={"rr": points, "nn": np.tile([0.0, 0, 1], (len(points), 1))})
    sphere = mne.make_sphere_model(forward["source_rr"].mean(axis=0), None)
    expected = mne.make_forward_solution(info, None, src, sphere, eeg=False)["sol"]["data"]
    found = forward["sol"]["data"][:306].reshape(306, -1, 3)[:, ::50].reshape(306, -1)
    assert np.linalg.norm(found - expected) < 0.4 * np.linalg.norm(expected)
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(expected), rel=0.1)


def test_parcels_tile_the_cortex_without_the_medial_wall():
    labels = [label for label in peb.forward.template_labels(30) if label.hemi == "lh"]
    vertices = np.concatenate([label.vertices for label in labels])
    assert (len(labels), len(set(vertices))) == (30, len(vertices))
    assert 0.9 < len(vertices) / 10242 < 0.97
    thalamus = np.linalg.norm(np.vstack([label.pos for label in labels]) - [-0.008, -0.018, 0.008], axis=1)
    assert thalamus.min() > 0.01


def test_slow_pieces_are_built_once(forward, monkeypatch):
    for name in ("make_bem_solution", "setup_source_space"):
        monkeypatch.setattr(mne, name, None)
    again = peb.forward.template_forward(peb.simulate.sensors(meg=False), spacing="oct5")
    np.testing.assert_allclose(again["sol"]["data"], forward["sol"]["data"][-61:], rtol=1e-6)


def test_sensors_without_a_place_are_refused():
    with pytest.raises(ValueError, match="Cz has no position; call set_montage"):
        peb.forward.template_forward(mne.create_info(["Cz"], 100.0, "eeg"))
    with pytest.raises(ValueError, match="dev_head_t"):
        peb.forward.template_forward(mne.channels.read_meg_canonical_info("neuromag"))
    with pytest.raises(ValueError, match="in metres"):
        peb.forward.template_forward(digitised(np.diag([1000, 1000, 1000, 1]))[0])
