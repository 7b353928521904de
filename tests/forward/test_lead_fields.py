import mne
import numpy as np
import pytest
from hypothesis import given, strategies as st

import peb
from peb.anatomy.sources import frames_around, read_sources
from peb.forward.lead_fields import lead_field
from peb.sensors.channels import Channels
from tests.scenes import assert_finds_both


@pytest.mark.parametrize("form", [{}, {"surf_ori": True}, {"force_fixed": True}])
def test_the_normal_field_is_mnes_from_any_form_of_forward_model(forward, form):
    given_ = mne.convert_forward_solution(forward, **form)
    channels = Channels(tuple(forward.ch_names[-61:]), ("eeg",) * 61)
    expected = mne.convert_forward_solution(forward, force_fixed=True)["sol"]["data"][-61:]
    found = lead_field(given_, channels, np.eye(61), read_sources(given_), 1)[:, 0].T
    np.testing.assert_allclose(found, expected, atol=1e-5 * expected.max())


@given(st.tuples(*[st.floats(-1, 1, width=32)] * 3))
def test_frames_are_orthonormal(normal):
    (frame,) = frames_around(np.array([normal]))
    np.testing.assert_allclose(frame @ frame.T, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(frame[0] * np.linalg.norm(normal), normal, atol=1e-9)


@pytest.mark.parametrize("priors", ["msp", "iid"])
def test_a_source_that_touches_the_skull_does_not_take_over(both, forward, priors):
    spoilt = forward.copy()
    spoilt["sol"]["data"][:, 300:303] *= 1000
    fits = [peb.invert(both[0], each, both[1], priors=priors) for each in (forward, spoilt)]
    assert np.corrcoef([fit.stc.data.ravel() for fit in fits])[0, 1] > 0.99


def test_a_source_space_without_a_decimated_mesh_works(both, forward):
    bare = forward.copy()
    for hemi in bare["src"]:
        hemi["use_tris"] = None
    assert_finds_both(peb.invert(both[0], bare, both[1]), bare)
