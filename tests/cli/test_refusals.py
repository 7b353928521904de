"""What the command refuses, in one line that names the cause and the remedy."""

import re
from pathlib import Path

import h5py
import mne
import numpy as np
import pytest

import peb
from peb.cli import main
from peb.cli.commands import _fit
from peb.inverse import inputs
from peb.sensors import channels
from tests.priors.maps import OFF, balls
from tests.scenes import respond


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tmin 50 --tmax 250", "seconds rather than milliseconds"),
        ("--tmin 0.2 --tmax 0.1", "it is empty"),
        ("--tmin 0.5", "choose times inside the data"),
        ("--baseline -200 0", "seconds rather than milliseconds"),
        ("--fmin 30 --fmax 10", "fmin < fmax"),
        ("--priors loreta", "Unknown prior 'loreta'; choose from msp"),
        ("--priors iid+fmri", "add --fmri"),
        ("--fmri-threshold 5", "add --fmri"),
        ("--condition none", r"choose from \['simulated'\]"),
        ("--bads Zz", "no channel 'Zz'"),
        ("--channels meg", "no meg channel, only eeg"),
        ("--montage cap", "none of MNE's; choose from .*easycap-M1"),
        ("--cov missing-cov.fif", "does not exist"),
        (f"--cov {Path(mne.__file__)}", "Cannot read"),
        ("--events a.eve", "pass KIT epochs, as --events says"),
        ("--cov-method shrunk", "needs epochs"),
        ("--forward b-fwd.fif --forward c-fwd.fif", "2 forward models for 1 files"),
        ("--out no/such.h5", "create it first"),
        ("--out x --report x", "named twice"),
        ("--out a-ave.fif --overwrite", "named twice"),
        ("--nifti a.nii", "add --forward"),
        ("--nifti a.img", "end it in .nii"),
        ("--whitening a.png", "add --cov"),
    ],
)
def test_bad_options_are_refused_before_a_head_is_made(invert, cap, coarse, options, message):
    assert re.search(message, invert.refusal(cap[0], None, *options.split(), forward=None))
    assert not coarse


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--spatial-modes 100", "rank 60"),
        ("--temporal-modes 500", "temporal modes"),
        ("--rank-eeg 500", "up to {'eeg': 61}"),
        ("--nifti a.nii", "no single grid"),
    ],
)
def test_more_than_the_inputs_hold(invert, cap, options, message):
    assert message in invert.refusal(*cap[:2], *options.split())


def test_files_in_the_wrong_order(invert, cap):
    cap[0].save("a-ave.fif"), cap[1].save("a-cov.fif")
    assert "holds a forward model, which goes after --forward" in invert.refusal(cap[3], forward="a-ave.fif")
    assert "holds a covariance, which goes after --cov" in invert.refusal("a-cov.fif", "a-ave.fif")
    assert "holds evoked responses; in its place, pass a forward" in invert.refusal("a-ave.fif", forward="a-ave.fif")
    assert "holds evoked responses; in its place, pass a noise" in invert.refusal(
        "a-ave.fif", None, "--noise", "a-ave.fif"
    )


def spoilt(cap, kind):
    evoked, cov = cap[0].copy(), cap[1].copy()
    match kind:
        case "other names":
            evoked.rename_channels(lambda name: f"E{name}")
        case "NaN":
            evoked.data[4, 7] = np.nan
        case "zeros":
            evoked.data[:] = 0
        case "indefinite":
            cov["data"][[-1, -2], [-2, -1]] = 1e-8
        case "density":
            evoked = mne.preprocessing.compute_current_source_density(evoked, n_legendre_terms=5)
    return evoked, cov


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("other names", "no good channel in common"),
        ("NaN", "Channel 5 holds NaN .*--bads"),
        ("zeros", "all zeros"),
        ("indefinite", "semi-definite"),
        ("density", "current source density"),
    ],
)
def test_recordings_that_cannot_be_inverted(invert, cap, kind, message):
    assert re.search(message, invert.refusal(*spoilt(cap, kind)))


def test_a_forward_model_of_another_ctf_grade(invert, data):
    raw = mne.io.read_raw_fif(data / "ctf" / "compensated_raw.fif", preload=True)
    src = mne.setup_volume_source_space(pos=30.0)
    forward = mne.make_forward_solution(raw.info, None, src, mne.make_sphere_model(head_radius=None), eeg=False)
    refusal = invert.refusal(raw.apply_gradient_compensation(0), forward=forward)
    assert "grade 0 and the forward model has grade 3" in refusal


def test_an_fmri_map_with_nothing_on_the_cortex(invert, cap):
    balls([OFF], [9]).to_filename("t.nii")
    assert "cortex" in invert.refusal(*cap[:2], "--fmri", "t.nii")


@pytest.mark.parametrize(("module", "limit"), [(channels, "MAX_CHANNELS"), (inputs, "MAX_SOURCES")])
def test_problems_past_the_limits(invert, cap, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 50)
    assert "limit of 50" in invert.refusal(*cap[:2])


def test_an_output_that_exists_is_kept_and_costs_no_fit(invert, cap, monkeypatch):
    monkeypatch.delattr(_fit, "compare")
    Path("a-peb.h5").write_text("mine")
    assert "--overwrite" in invert.refusal(*cap[:2])
    assert Path("a-peb.h5").read_text() == "mine"


@pytest.mark.parametrize("kept", [0.0, 0.3, 0.8])
def test_a_file_that_was_cut_short_is_not_read_in_part(invert, cap, kept):
    mne.write_evokeds("a-ave.fif", [cap[0]] * 3)
    whole = Path("a-ave.fif").read_bytes()
    Path("a-ave.fif").write_bytes(whole[: int(kept * len(whole))])
    assert "pass an intact file" in invert.refusal("a-ave.fif")


def test_results_of_two_calls_on_different_data_do_not_compare(invert, cap):
    fits = {tmax: invert(*cap[:2], "--priors", "iid", "--tmax", tmax) for tmax in ("0.15", "0.3")}
    with pytest.raises(ValueError, match="different data"):
        peb.Comparison.from_fits(fits)


def test_a_group_needs_a_common_source_space_and_intact_priors(invert, cap, volume, capsys):
    def group(*lines, options=(), status=1):
        Path("people.csv").write_text("\n".join(["id,data,forward", *lines]))
        assert main(["group", "people.csv", "-j", "1", "-q", *(options or ["--priors", "iid"])]) == status
        return capsys.readouterr()

    for seed in range(3):
        respond(cap[2], cap[0].info, seed=seed)[0].save(f"{seed}-ave.fif")
    mne.pick_types_forward(volume, meg=False, eeg=True).save("volume-fwd.fif")
    subjects = "a,0-ave.fif,volume-fwd.fif", f"b,1-ave.fif,{cap[3]}", f"c,2-ave.fif,{cap[3]}"
    assert "no common source space" in group(*subjects[:2]).err
    assert "Failed: a: These sources" in group(*subjects).out
    assert peb.read_group("peb-group/group-peb.h5").names == ("b", "c")

    priors, options = Path("peb-group/group-priors.h5").rename("priors.h5"), ["--group-priors", "priors.h5"]
    with h5py.File(priors, "r+") as file:
        file.attrs["format_version"] = 99
    assert "upgrade peb" in group(subjects[1], options=options).err
    priors.write_bytes(priors.read_bytes()[:5000])
    assert "truncated" in group(subjects[1], options=options).err
