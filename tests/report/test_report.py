"""The pages, the methods and the notebook's tables."""

from html.parser import HTMLParser

import matplotlib
import mne
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import peb
from peb.report import methods_text, results
from peb.report.references import REFERENCES, references_in

HOSTILE = "<script>alert(1)</script> $\\x$ {{ 1/0 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.images, self.links, self.anchors, self.text = [], [], [], [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        for found, attribute in ((self.images, "src"), (self.links, "href"), (self.anchors, "id")):
            found += [value for name, value in attrs if name == attribute]

    def handle_data(self, data):
        self.text += data


def page_of(result, path, **options):
    """The report, which must need no other file, hold no script and have a section for each link."""
    result.report(path, **options)
    page = Page(path.read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert all(image.startswith("data:image/png;") for image in page.images)
    assert page.links == [f"#{anchor}" for anchor in page.anchors]
    return page


def named(evoked, name):
    renamed = evoked.copy()
    renamed.comment = name
    return renamed


def test_a_saved_fit_gives_the_same_page_whatever_the_style_and_leaves_matplotlib_alone(cap, forward, tmp_path):
    fit = peb.invert(cap[0], forward, cap[1], baseline=(None, np.float32(0)), random_state=np.random.default_rng(0))
    fit.save(tmp_path / "a-peb.h5")
    assert len(page_of(fit, tmp_path / "a.html").images) == 5
    with matplotlib.rc_context({"figure.facecolor": "black", "text.usetex": True}):
        before, figures = dict(matplotlib.rcParams), pyplot.get_fignums()
        peb.read_inversion(tmp_path / "a-peb.h5").report(tmp_path / "b.html")
        assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == (before, figures)
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    with pytest.raises(FileExistsError):
        fit.report(tmp_path / "a.html")


def test_names_stay_text_in_a_comparison(cap, forward, tmp_path):
    label = peb.forward.template_labels(1)[0]
    label.name = f"region {HOSTILE}"
    models = {f"model {HOSTILE}": "msp", "plain": ["iid", label]}
    table = peb.compare(named(cap[0], f"condition {HOSTILE}"), forward, cap[1], models=models)
    page = page_of(table, tmp_path / "a.html", labels=[label])
    for kind in ("model", "condition", "region"):
        assert f"{kind} {HOSTILE}" in page.text
    assert "95% radius (mm)" in page.text
    assert len(page.images) == 7


def test_a_group_s_page_and_notebook_tables_list_its_people(cap, forward, tmp_path):
    conditions = [named(cap[0], HOSTILE), named(cap[0], "other")]
    groups = peb.compare_group({"007": conditions, HOSTILE: conditions[::-1]}, forward, cap[1], models={HOSTILE: "msp"})
    group = groups.groups[HOSTILE]
    page = page_of(group, tmp_path / "a.html")
    assert len(page.images) == 4
    assert all(text in page.text for text in ("007", HOSTILE, "Litvak V", "the data of 2 subjects"))
    assert "(Friston et al., 2008) [msp], as learned on 2 subjects" in methods_text(group["007"])
    for result in (groups, group, group["007"], peb.Comparison({HOSTILE: group["007"]})):
        shown = Page(result._repr_html_())
        assert "table" in shown.tags
        assert "script" not in shown.tags
        assert HOSTILE in shown.text


def test_a_page_says_which_conditions_it_leaves_undrawn(cap, forward, tmp_path, monkeypatch):
    monkeypatch.setattr(results, "_MOST", {"currents": 1, "sensors": 0})
    fit = peb.invert([named(cap[0], name) for name in ("first", "middle", "last")], forward, cap[1], priors="iid")
    page = page_of(fit, tmp_path / "a.html")
    assert len(page.images) == 2
    assert all(text in page.text for text in ("first 1 of 3 conditions", "middle 200", "last 200"))
    assert "3 conditions together" in methods_text(fit["last"])


def test_one_sample_without_a_covariance_or_positions_in_a_volume_has_a_page(cap, volume, tmp_path):
    fit = peb.invert(cap[0].copy().crop(0.1, 0.1).set_montage(None), volume, priors="iid")
    page = page_of(fit, tmp_path / "a.html")
    assert len(page.images) == 4
    assert all(text in page.text for text in ("at 100 ms", "in a volume", "cannot be whitened", "No noise covariance"))
    assert "MNI" not in page.text


def test_the_methods_tell_the_settings_and_cite_only_what_was_used(cap, fit, forward):
    evoked, cov = cap
    noise = [peb.priors.WhiteNoise()]
    other = peb.invert(evoked, forward, priors="ebb", noise=noise, tmin=0.05, tmax=0.25, fmax=30, orientation="fixed")
    default, changed = methods_text(fit), methods_text(other)
    assert all(text in default for text in ("102 magnetometers, 204 gradiometers and 61 EEG", "0 to 395 ms", "loose"))
    assert all(text in changed for text in ("50 to 250 ms, below 30 Hz", "fixed", "[WhiteNoise()]", mne.__version__))
    ours, theirs = ({key for key in REFERENCES if key in text} for text in (default, changed))
    assert ours - theirs == {"Friston et al., 2008", "Henson et al., 2009"}
    assert theirs - ours == {"Belardinelli et al., 2012"}
    assert len(references_in(default)) == default.count("et al., ")

    epochs = mne.EpochsArray(np.array([evoked.data, evoked.data[:, ::-1]]), evoked.info, tmin=evoked.tmin)
    induced = methods_text(peb.invert(epochs, forward, cov, activity="induced", fmin=8, fmax=13))
    assert "induced activity (Friston et al., 2006) at 8 to 13 Hz" in induced


def test_the_methods_name_the_model_that_differs(cap, forward):
    models = {"plain": "iid", "noisy": peb.Model(priors="iid", noise=[peb.priors.WhiteNoise()])}
    text = methods_text(peb.compare(cap[0], forward, cap[1], models=models))
    assert "For model noisy: The noise model also held white noise" in text
    assert "For model plain" not in text


def test_only_results_are_reported(tmp_path):
    with pytest.raises(TypeError, match="Cannot report a DataFrame"):
        peb.report.write_report(pd.DataFrame(), tmp_path / "a.html")
