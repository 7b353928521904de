from html.parser import HTMLParser

import mne
import numpy as np
import pytest
from matplotlib import pyplot

import peb

HOSTILE = "<script>alert(1)</script> $\\x$ {{ 1/0 }}"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_plot_shows_the_currents_in_nanoampere_metres(fit):
    figure = fit.plot()
    (courses,) = (axes for axes in figure.axes if axes.get_xlabel() == "Time (ms)")
    np.testing.assert_allclose(courses.lines[0].get_ydata(), 1e9 * fit.stc.data[fit.sources["source"][0]])
    pyplot.close(figure)


def test_report_is_self_contained_and_names_stay_text(eeg, forward, tmp_path):
    eeg[0].comment = HOSTILE
    table = peb.compare(eeg[0], forward, eeg[1], models={HOSTILE: "msp", "plain": "iid"})
    table.report(tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert "script" not in page.tags
    assert page.text.count(HOSTILE) >= 3
    assert [link[:15] for link in page.links] == ["data:image/png;"] * 3
    assert not pyplot.get_fignums()
    with pytest.raises(FileExistsError):
        table.fits["plain"].report(tmp_path / "a.html")


def test_a_source_space_cut_to_one_label_can_be_drawn(eeg, forward):
    part = mne.forward.restrict_forward_to_label(forward, peb.forward.template_labels(8)[2])
    figure = peb.invert(eeg[0], part, eeg[1]).plot()
    assert len(figure.axes[0].collections[0].get_offsets()) == part["nsource"]
    pyplot.close(figure)
