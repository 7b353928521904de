"""What the figures show, read back from their lines and their pixels."""

import mne
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import peb
from peb import report
from peb.anatomy.sources import read_sources
from peb.report.cortex import views
from peb.report.positions import strength
from tests.scenes import PLACES


def colours_by_view(space, values):
    """For each view's title, whether red and whether blue pixels lie in it."""
    figure = Figure((9, 2), dpi=60)
    report.draw_map(figure, space, values, "")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    axes, pixels = figure.axes[0], np.asarray(canvas.buffer_rgba(), int)
    warmth = (pixels[..., 0] - pixels[..., 2])[:, : int(axes.bbox.x1)]
    titles = {text.get_text(): axes.transData.transform(text.get_position())[0] for text in axes.texts}
    middles = {view.title: titles[view.title] for view in views(space)}
    return [
        {min(middles, key=lambda title: abs(middles[title] - x)) for x in np.nonzero(sign * warmth > 50)[1]}
        for sign in (1, -1)
    ]


def test_each_sign_of_a_map_shows_on_its_own_side_of_the_brain(sparse):
    space = sparse.filter.space
    left, right = (np.linalg.norm(1e3 * space.positions - [x, -20, 25], axis=1) < 12 for x in (-58, 58))
    values = np.where(space.positions[:, 1] > 0.05, np.nan, 1.0 * left - right)
    red, blue = colours_by_view(space, values)
    assert (red - {"Above", "Below"}, blue - {"Above", "Below"}) == ({"Left"}, {"Right"})
    assert colours_by_view(space, np.zeros(len(space))) == [set(), set()]
    with pytest.raises(ValueError, match="each of the 2052 sources"):
        report.draw_map(Figure(), space, values[1:], "")


def test_sources_on_no_mesh_show_through_all_else(volume, forward):
    part = mne.forward.restrict_forward_to_label(forward, peb.forward.template_labels(8)[2])
    for space in map(read_sources, (volume, part)):
        middle = np.linalg.norm(space.positions - space.positions.mean(axis=0), axis=1)
        assert colours_by_view(space, middle == middle.min()) == [{"Sagittal", "Coronal", "Axial"}, set()]


@settings(max_examples=10)
@given(st.lists(st.integers(0, 2051), min_size=1, max_size=8))
def test_every_mark_is_numbered_somewhere(sparse, marks):
    figure = Figure()
    report.draw_map(figure, sparse.filter.space, np.ones(2052), "", marks)
    numbers = {int(text.get_text()) for text in figure.axes[0].texts if text.get_text().isdigit()}
    assert numbers == set(range(1, len(marks) + 1))


def test_the_map_is_the_root_mean_square_in_nanoampere_metres(sparse):
    expected = 1e9 * np.sqrt(np.mean(sparse.stc.copy().crop(0).data ** 2, axis=1))
    np.testing.assert_allclose(strength(sparse), expected, atol=1e-6 * expected.max())
    assert report.plot_strength(sparse, Figure()).axes[1].get_ylim() == pytest.approx((0, expected.max()))


def test_time_courses_are_the_moments_in_their_95_percent_bands(sparse):
    axes, (means, stds) = report.plot_inversion(sparse, Figure()).axes[2], sparse.moments
    np.testing.assert_allclose(axes.lines[-1].get_xydata().T, [1e3 * sparse.stc.times, 1e9 * means[0]])
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        1e9 * max(means[0] + 1.96 * stds[0])
    )


def test_a_distributed_fit_is_numbered_at_its_peaks_and_has_no_probability(cap, forward):
    fit = peb.invert(cap[0], forward, cap[1], priors="ebb")
    places = report.source_table(fit)[["x_mm", "y_mm", "z_mm"]].to_numpy()
    assert np.linalg.norm(places[:, None] - PLACES, axis=2).min(axis=0).max() < 20
    with pytest.raises(ValueError, match="sparse prior"):
        report.plot_probability(fit)


def test_sensors_are_drawn_in_their_usual_units_with_left_on_the_left(fit, both):
    evoked, grid = both[0].copy().apply_baseline((None, -0.005)), report.plot_sensors(fit, Figure()).axes
    for row, (kind, unit) in enumerate({"mag": "fT", "grad": "fT/cm", "eeg": "uV"}.items()):
        expected = evoked.get_data(sorted(evoked.copy().pick(kind).ch_names), units=unit)
        drawn = np.array(grid[4 * row].collections[0].get_segments())[:, :, 1]
        np.testing.assert_allclose(drawn, expected - (kind == "eeg") * expected.mean(axis=0), atol=1e-6)
    # The source that peaks at 100 ms is on the left, and the other on the right.
    on_left, field = float(grid[2].get_title().split()[1]) < 150, grid[6].images[0].get_array()
    assert (np.unravel_index(field.argmax(), field.shape)[1] < field.shape[1] / 2) == on_left


def test_what_the_right_model_leaves_is_white(fit):
    left, right = report.plot_residuals(fit, Figure()).axes
    residual = np.array(left.collections[0].get_segments())[:, :, 1]
    measured, left_over = (line.get_ydata() for line in right.lines[:2])
    assert np.mean(np.abs(residual) < 1.96) == pytest.approx(0.95, abs=0.02)
    assert (measured[40] > 2, left_over[40]) == (True, pytest.approx(1, abs=0.3))


def test_weights_are_drawn_at_their_shares_within_their_intervals(sparse):
    axes, table = report.plot_weights(sparse, Figure()).axes[0], sparse.hyperparameters.set_index("component")
    row = [label.get_text() for label in axes.get_yticklabels()].index("patch 1")
    (span,) = (line[:, 0] for each in axes.collections for line in each.get_segments() if line[0, 1] == row)
    patch = table.loc["patch 1"]
    np.testing.assert_allclose(
        span / patch["share"], [patch[end] / patch["weight"] for end in ("weight_low", "weight_high")]
    )


def test_a_group_s_time_course_is_near_the_true_moment(cap, forward):
    group = peb.invert_group([cap[0], cap[0].copy().crop(0, 0.3)], forward, cap[1])
    peaks = []
    for axes in report.plot_group(group, Figure()).axes[2:4]:
        times, sizes = axes.lines[-1].get_data()
        assert (times[0], times[-1], sizes.max()) == (
            pytest.approx(0, abs=1e-6),
            pytest.approx(300),
            pytest.approx(30, abs=8),
        )
        peaks.append(times[sizes.argmax()])
    assert sorted(peaks) == pytest.approx([100, 200], abs=11)
