"""Volume and mixed source spaces, and their images."""

import mne
import nibabel as nib
import numpy as np
import pytest

import peb
from peb.anatomy import fsaverage
from peb.anatomy.sources import read_sources
from peb.cli import main

DEEP = np.array([0.03, -0.06, -0.04])


@pytest.fixture(scope="module")
def heads(tmp_path_factory):
    """EEG on a grid in a template whose MRI is off the scanner's centre, and on its cortex with the grid's bottom."""
    info, mri = peb.simulate.sensors(meg=False), tmp_path_factory.mktemp("mri") / "T1.mgz"
    affine = np.array([[-8, 0, 0, 133], [0, 0, 8, -140], [0, -8, 0, 150], [0, 0, 0, 1.0]])
    nib.MGHImage(np.zeros((32, 32, 32), np.uint8), affine).to_filename(mri)
    bem, trans = fsaverage.template_bem(), mne.transforms.Transform("head", "mri", fsaverage.template_head_to_mni())
    common = {"subjects_dir": peb.forward.template_subjects_dir(), "pos": 14.0, "mri": mri}
    grid = mne.setup_volume_source_space("fsaverage", bem=bem, **common)
    bottom = mne.setup_volume_source_space("fsaverage", sphere=(0, -0.06, -0.035, 0.045), **common)
    spaces = {"volume": grid, "mixed": fsaverage.template_source_space("ico3") + bottom}
    return info, {kind: mne.make_forward_solution(info, trans, src, bem, mindist=5) for kind, src in spaces.items()}


def respond(info, forward):
    places = mne.transforms.apply_trans(fsaverage.template_head_to_mni(), forward["source_rr"])
    source, cov = np.linalg.norm(places - DEEP, axis=1).argmin(), mne.make_ad_hoc_cov(info)
    field = forward["sol"]["data"][:, 3 * source : 3 * source + 3] @ [6e-8, -8e-8, 0]
    noise = np.sqrt(cov.data)[:, None] * np.random.default_rng(0).standard_normal((len(field), 40))
    return mne.EvokedArray(np.outer(field, np.hanning(40)) + noise, info), cov, places


@pytest.mark.parametrize("priors", ["msp", "iid", "coh", "ebb"])
def test_a_mixed_space_gives_signed_cortex_and_magnitudes_below(heads, priors):
    info, forward = heads[0], heads[1]["mixed"]
    evoked, cov, _ = respond(info, forward)
    fit = peb.invert(evoked, forward, cov, priors=priors)
    assert isinstance(fit.stc, mne.MixedSourceEstimate)
    assert isinstance(fit.vector, mne.MixedVectorSourceEstimate)
    normal = np.einsum("ijk,ij->ik", fit.vector.surface().data, read_sources(forward).frames[:1284, 0])
    np.testing.assert_allclose(fit.stc.surface().data, normal, atol=1e-13)
    np.testing.assert_allclose(fit.stc.volume().data, fit.vector.volume().magnitude().data, atol=1e-13)
    assert np.isfinite(fit.std.data).all()


TOO_FAR = pytest.mark.xfail(strict=True, reason="The sparse prior puts this deep source's peak about 3 cm off.")


@pytest.mark.parametrize(
    ("kind", "priors", "bound"),
    [
        *(("mixed", priors, 0.03) for priors in ("iid", "coh", "ebb")),
        pytest.param("mixed", "msp", 0.03, marks=TOO_FAR),
        pytest.param("volume", "msp", 0.02, marks=TOO_FAR),
    ],
)
def test_the_peak_is_near_a_source_below_the_cortex(heads, kind, priors, bound):
    evoked, cov, places = respond(heads[0], heads[1][kind])
    fit = peb.invert(evoked, heads[1][kind], cov, priors=priors)
    assert np.linalg.norm(places[np.abs(fit.stc.data[:, 20]).argmax()] - DEEP) < bound


@pytest.mark.parametrize("kind", ["volume", "mixed"])
def test_the_image_is_mnes_and_needs_no_source_space(heads, kind, tmp_path):
    info, forward = heads[0], heads[1][kind]
    evoked, cov, _ = respond(info, forward)
    peb.invert(evoked, forward, cov, priors="iid").save(tmp_path / "a-peb.h5")
    fit = peb.read_inversion(tmp_path / "a-peb.h5")
    fit.save_nifti(tmp_path / "std.nii.gz", fit.std)
    ours = nib.load(tmp_path / "std.nii.gz")
    theirs = (fit.std if kind == "volume" else fit.std.volume()).as_volume(forward["src"])
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-3)
    np.testing.assert_allclose(ours.get_fdata(), theirs.get_fdata(), rtol=1e-5)
    with pytest.raises(FileExistsError):
        fit.save_nifti(tmp_path / "std.nii.gz")


def test_the_command_writes_the_image(heads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    respond(heads[0], heads[1]["volume"])[0].save("a-ave.fif")
    heads[1]["volume"].save("a-fwd.fif")
    outputs = ["--nifti", "a.nii", "--report", "a.html"]
    assert main(["invert", "a-ave.fif", "--forward", "a-fwd.fif", "--priors", "ebb", *outputs]) == 0
    image = nib.load("a.nii")
    peak = np.unravel_index(image.get_fdata()[..., 20].argmax(), image.shape[:3])
    assert np.linalg.norm(nib.affines.apply_affine(image.affine, peak) - [5, -12, 22] - 1e3 * DEEP) < 20


def test_a_surface_has_no_image(fit, tmp_path):
    with pytest.raises(ValueError, match="no single grid"):
        fit.save_nifti(tmp_path / "a.nii")
    with pytest.raises(ValueError, match=r"end it in \.nii"):
        fit.save_nifti(tmp_path / "a.img")
