"""Anatomical names, from atlases whose regions are known halves of the head."""

from copy import replace

import nibabel as nib
import numpy as np
import pytest

import peb
from peb.anatomy.atlas import region_names
from peb.anatomy.sources import read_sources


@pytest.fixture
def subjects_dir(tmp_path):
    """An "aparc" of fsaverage's full size that parts the template's cortex at z = 30 mm, and is unknown in front."""
    (tmp_path / "fsaverage" / "label").mkdir(parents=True)
    colours = np.array([[1, 1, 1, 0], [2, 2, 2, 0], [3, 3, 3, 0]])
    for hemi in ("lh", "rh"):
        points = nib.freesurfer.read_geometry(peb.forward.template_subjects_dir() / "fsaverage/surf" / f"{hemi}.white")[
            0
        ]
        numbers = np.zeros(163842, int)
        numbers[: len(points)] = np.where(points[:, 1] > 40, 0, 1 + (points[:, 2] > 30))
        path = tmp_path / "fsaverage" / "label" / f"{hemi}.aparc.annot"
        nib.freesurfer.write_annot(path, numbers, colours, ["unknown", "low", "high"])
    return tmp_path


def test_an_annotation_names_the_sources_and_an_unknown_region_has_no_name(sparse, subjects_dir, monkeypatch):
    table = peb.report.source_table(sparse, subjects_dir=subjects_dir).sort_values("peak_time")
    assert list(table["region"]) == ["low-lh", "high-rh"]
    space = sparse.filter.space
    monkeypatch.setenv("SUBJECTS_DIR", str(subjects_dir))
    assert region_names(space, space.positions[:, 1].argsort()[[0, -1]], None, None)[0].startswith("low")
    assert region_names(space, space.positions[:, 1].argsort()[-1:], None, None) == [""]


def test_the_folder_of_the_call_names_the_sources_whatever_mne_s_is(eeg, forward, subjects_dir, monkeypatch):
    monkeypatch.setenv("SUBJECTS_DIR", str(subjects_dir / "fsaverage"))
    fit = peb.invert(eeg[0], forward, eeg[1], subjects_dir=subjects_dir)
    assert set(peb.report.source_table(fit)["region"]) == {"low-lh", "high-rh"}


def test_labels_name_only_the_sources_that_they_hold(sparse):
    left = peb.forward.template_labels(1)[0]
    assert list(peb.report.source_table(sparse, labels=[left]).sort_values("x_mm")["region"]) == [left.name, ""]
    assert "region" not in sparse.sources


def test_an_atlas_that_is_missing_or_another_mesh_s_gives_no_names(sparse, subjects_dir, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"lh\.a2009s\.annot"):
        peb.report.source_table(sparse, labels="a2009s", subjects_dir=subjects_dir)
    with pytest.raises(FileNotFoundError, match="no folder"):
        peb.report.source_table(sparse, subjects_dir=tmp_path / "nowhere")
    with pytest.raises(TypeError, match=r"list of mne\.Label"):
        peb.report.source_table(sparse, labels=["aparc"])
    (subjects_dir / "fsaverage").rename(subjects_dir / "other")
    assert "region" not in peb.report.source_table(sparse, subjects_dir=subjects_dir)
    other, rows = replace(sparse.filter.space, subject="other"), sparse.sources["source"].to_numpy()
    assert region_names(other, rows, None, subjects_dir) == ["", ""]
    with pytest.raises(ValueError, match="163842 vertices and the sources' mesh 10242"):
        region_names(other, rows, "aparc", subjects_dir)


def test_a_segmentation_names_a_volume_s_sources_in_the_surfaces_frame(volume, tmp_path):
    # FreeSurfer's first voxel axis runs to the left, and the scanner's offset is no part of the surfaces' frame.
    affine = np.array([[-8, 0, 0, 178], [0, 0, 8, -128], [0, -8, 0, 128], [0, 0, 0, 1.0]])
    numbers = np.zeros((32, 32, 32), np.int32)
    numbers[18:], numbers[:15] = 17, 53
    (tmp_path / "one" / "mri").mkdir(parents=True)
    nib.MGHImage(numbers, affine).to_filename(tmp_path / "one" / "mri" / "aparc+aseg.mgz")
    space = replace(read_sources(volume), subject="one")
    rows = np.array([np.abs(1e3 * space.positions[:, 0] - x).argmin() for x in (-35, 1, 37)])
    assert region_names(space, rows, None, tmp_path) == ["Left-Hippocampus", "", "Right-Hippocampus"]
