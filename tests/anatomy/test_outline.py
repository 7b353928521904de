from dataclasses import asdict

import mne
import numpy as np
import pytest

import peb
from peb.anatomy.correspondence import outline
from peb.anatomy.outline import Outline
from peb.anatomy.sources import read_sources, source_graph
from peb.io import schema, storage


@pytest.fixture
def grid(forward):
    src = mne.setup_volume_source_space(pos=20.0, sphere=(0, 0, 0, 0.06))
    return {"src": src, "mri_head_t": forward["mri_head_t"]}


@pytest.fixture
def every_vertex(forward):
    src = mne.setup_source_space("fsaverage", "all", subjects_dir=peb.forward.template_subjects_dir(), add_dist=False)
    return {"src": src, "mri_head_t": forward["mri_head_t"]}


@pytest.mark.parametrize("name", ["forward", "volume", "grid", "every_vertex"])
def test_a_stored_outline_gives_the_same_sources_and_neighbours(name, request, tmp_path):
    forward, kind = request.getfixturevalue(name), schema.Format("outline", schema.MEMBER.record["outline"].form)
    storage.write(Outline.of(forward), kind, tmp_path / "a.h5", overwrite=False)
    read, expected = outline(storage.read(Outline, kind, tmp_path / "a.h5").forward()), outline(forward)
    np.testing.assert_equal(asdict(read_sources(read)), asdict(read_sources(expected)))
    assert (source_graph(read)[0] != source_graph(expected)[0]).nnz == 0
