from copy import replace

import mne
import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from nibabel.affines import apply_affine, from_matvec
from nilearn.datasets import load_sample_motor_activation_image
from scipy import ndimage
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import peb
from peb import mesh
from peb.anatomy import fsaverage
from peb.anatomy.sources import read_sources
from peb.priors import FMRI, Problem
from tests.priors.maps import AFFINE, HEIGHTS, INVALID, OFF, SHAPE, SPOTS, balls, rows
from tests.scenes import PLACES, assert_finds_both, mni

XYZ = ["x_mm", "y_mm", "z_mm"]


def prepare(forward):
    """A problem whose lead field is of no interest."""
    count = forward["nsource"]
    return Problem(forward, read_sources(forward), np.ones((count, 1, 1)), np.ones((count, 1)), np.ones((1, 1)), 1)


def reached(prior, problem):
    return [cluster.sources.tolist() for cluster in prior.clusters(problem)]


def of_subject(problem, subject):
    return replace(problem, sources=replace(problem.sources, subject=subject))


def moved(image, matrix):
    return nib.Nifti1Image(image.dataobj, matrix @ image.affine)


def gifti(values, **meta):
    array = nib.gifti.GiftiDataArray(np.float32(values))
    return nib.GiftiImage(darrays=[array], meta=nib.gifti.GiftiMetaData(meta))


@pytest.fixture(autouse=True)
def no_subjects_dir(monkeypatch, tmp_path):
    monkeypatch.setenv("SUBJECTS_DIR", str(tmp_path))


@pytest.fixture(scope="module")
def problem(forward):
    return prepare(forward)


@pytest.fixture(scope="module")
def image():
    return balls()


@pytest.fixture(scope="module")
def white(cache):
    """The points and triangles of each hemisphere, as FreeSurfer keeps them."""
    surf = peb.forward.template_subjects_dir() / "fsaverage" / "surf"
    return [nib.freesurfer.read_geometry(surf / f"{hemi}.white") for hemi in ("lh", "rh")]


@pytest.fixture(scope="module")
def table(both, forward, tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "spmT_0001.nii"
    balls().to_filename(path)
    maps = {
        "global": FMRI(balls(PLACES, (9, 8)), threshold=5, separate=False),
        "valid": FMRI(balls(PLACES, (9, 8)), threshold=5),
        "invalid": FMRI(balls([INVALID], [7]), threshold=5),
        "all": FMRI(path, threshold=5, subjects_dir=path.parent),
    }
    models = {"none": "iid"} | {name: ["iid", prior] for name, prior in maps.items()}
    return peb.compare(both[0], forward, both[1], models=models)


def test_valid_clusters_raise_the_evidence_and_invalid_ones_change_nothing(table, forward):
    energy = table.free_energy - table.free_energy["none"]
    assert min(energy["global"], energy["valid"]) > 20
    assert abs(energy["invalid"]) < 1
    assert abs(energy["all"] - energy["valid"]) < 1
    plain = table.fits["none"].stc.data
    np.testing.assert_allclose(table.fits["invalid"].stc.data, plain, atol=0.01 * np.abs(plain).max())
    assert_finds_both(table.fits["all"], forward)


def test_separate_clusters_beat_a_global_one_that_holds_an_idle_region(both, forward):
    image = balls([*PLACES, INVALID, [20, -90, 0], [55, -20, -10]], (9, 8, 7, 7, 7), radius=12)
    models = {name: ["iid", FMRI(image, separate=name == "separate")] for name in ("global", "separate")}
    assert peb.compare(both[0], forward, both[1], models=models).probability["separate"] > 0.99


def test_each_cluster_is_listed_with_its_place_size_and_weight(table, image):
    found = rows(table.fits["all"]).drop("iid")
    assert found.index.tolist() == ["fmri 1", "fmri 2", "fmri 3", "fmri 4 (empty)"]
    np.testing.assert_allclose(found[XYZ], SPOTS, atol=1)
    assert found["size"].tolist() == [np.sum(image.get_fdata() == height) for height in HEIGHTS]
    assert found["peak"].tolist() == list(HEIGHTS)
    assert found["share"].iloc[2] < 1e-3 * found["share"].iloc[:2].min()
    assert found[["weight", "n_sources"]].iloc[3].tolist() == [0, 0]


def test_a_fit_is_saved_and_reported_without_the_path_of_its_map(table, tmp_path):
    fit = table.fits["all"]
    fit.save(tmp_path / "a-peb.h5")
    again = peb.read_inversion(tmp_path / "a-peb.h5")
    assert again.hyperparameters.equals(fit.hyperparameters)
    assert "threshold=5" in again.settings["priors"][1]
    assert "study" not in str(again.settings)
    again.report(tmp_path / "a.html")
    assert "fmri 4 (empty)" in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("base", "options"),
    [("coh", {}), ("ebb", {"graded": True}), ("iid", {"coherent": True}), ("iid", {"coherent": True, "graded": True})],
)
def test_valid_clusters_are_raised_beside_any_distributed_prior(eeg, forward, image, base, options):
    fit = peb.invert(eeg[0], forward, eeg[1], priors=[base, FMRI(image, **options)])
    assert fit.converged
    assert rows(fit)["share"]["fmri 3"] < 0.01 * rows(fit)["share"][["fmri 1", "fmri 2"]].min()
    assert_finds_both(fit, forward)


def test_a_cluster_reaches_the_sources_within_it_and_none_far_away(problem, image, forward):
    for sources, centre in zip(reached(FMRI(image), problem)[:3], SPOTS, strict=False):
        distances = np.linalg.norm(mni(forward) - centre, axis=1)
        assert set(np.flatnonzero(distances < 5)) <= set(sources)
        assert sources and distances[sources].max() < 20


def test_height_extent_and_sign_choose_the_clusters(problem):
    values = np.zeros(SHAPE)
    values[8:10, 30, 26], values[10:13, 30, 26], values[39, 31, 41] = 5, -7, np.inf

    def peaks(**options):
        return [(each.peak, each.size) for each in FMRI(nib.Nifti1Image(values, AFFINE), **options).clusters(problem)]

    assert peaks() == [(7, 1), (5, 2)]
    assert peaks(threshold=5) == [(7, 1)]
    assert peaks(extent=2) == [(5, 2)]
    assert peaks(sign="negative") == [(-7, 3)]
    assert peaks(sign="both") == [(-7, 3), (7, 1), (5, 2)]


def test_the_form_of_a_component_follows_the_options(problem, forward):
    values = balls([PLACES[0]], [1], radius=20).get_fdata() == 1
    heights = np.where(apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))[..., 1] > PLACES[0, 1], 8.0, 4.0)
    image, ahead = nib.Nifti1Image(values * heights, AFFINE), mni(forward)[:, 1] - PLACES[0, 1]

    def covariance(**options):
        factor = FMRI(image, **options).components(problem)[0].factor
        return (factor @ factor.T).toarray()

    inside, graded = np.diag(covariance()), np.diag(covariance(graded=True))
    np.testing.assert_array_equal(covariance(), np.diag(inside > 0))
    np.testing.assert_array_equal(covariance(coherent=True), np.outer(inside, inside))
    np.testing.assert_allclose(graded[(inside > 0) & (ahead > 12)], 1)
    np.testing.assert_allclose(graded[(inside > 0) & (ahead < -12)], 0.5)
    np.testing.assert_allclose(covariance(graded=True, coherent=True), np.outer(graded, graded))


@settings(max_examples=8)
@given(st.permutations(range(3)), st.lists(st.sampled_from([1, -1]), min_size=3, max_size=3))
def test_the_order_in_which_voxels_are_stored_does_not_show(problem, image, order, flips):
    assert reached(FMRI(image.as_reoriented(np.c_[order, flips])), problem) == reached(FMRI(image), problem)


def test_an_oblique_image_of_unequal_sides_is_read_through_its_affine(problem, image):
    axes = Rotation.from_euler("xyz", [25, -15, 40], degrees=True).as_matrix() * [-2.5, 3, 4]
    oblique = balls(affine=from_matvec(axes, [0, -15, 10] - axes @ [35, 32, 22]), shape=(70, 64, 44))
    for found, upright in zip(FMRI(oblique).clusters(problem), FMRI(image).clusters(problem), strict=True):
        np.testing.assert_allclose(found.centre, upright.centre, atol=1.5)
        assert len(np.intersect1d(found.sources, upright.sources)) >= 0.7 * len(upright.sources)


def test_the_format_of_the_file_does_not_show(problem, image, tmp_path):
    in_metres = moved(image, np.diag([1e-3, 1e-3, 1e-3, 1]))
    in_metres.header.set_xyzt_units("meter")
    files = {
        "a.nii.gz": nib.Nifti1Image(image.get_fdata()[..., None], AFFINE),
        "b.img": nib.Nifti1Pair(image.dataobj, AFFINE),
        "c.mgz": nib.MGHImage(image.dataobj, AFFINE),
        "d.nii": in_metres,
    }
    for name, each in files.items():
        each.to_filename(tmp_path / name)
        assert reached(FMRI(str(tmp_path / name)), problem) == reached(FMRI(image), problem)


def test_a_single_voxel_between_sources_does_not_vanish(problem, white, forward):
    points = white[0][0][white[0][0][:, 0] < -30]
    gaps = KDTree(mni(forward)).query(points)[0]
    assert gaps.max() > 7
    lone = nib.Nifti1Image(np.full((1, 1, 2), [9.0, 0]), from_matvec(np.eye(3), points[gaps.argmax()]))
    assert [len(sources) for sources in reached(FMRI(lone), problem)] == [1]


def test_a_cluster_keeps_to_its_bank_though_the_nearest_source_is_across_the_sulcus(problem, white, forward):
    (points, triangles), seats = white[0], forward["src"][0]["vertno"]
    along = dijkstra(mesh.surface_graph(points, triangles), indices=seats, limit=30)
    across = along[KDTree(points[seats]).query(points)[1], np.arange(len(points))] > 25
    # A spot of 1 mm would touch another bank that lay within 2 mm.
    clear = KDTree(points).query(points, 2)[0][:, 1] > 2
    traps = np.flatnonzero(across & clear & (points[:, 0] < -25))
    assert len(traps) > 20
    for vertex in traps[:: len(traps) // 8]:
        spot = balls([points[vertex]], [9], 1.1, from_matvec(np.eye(3), points[vertex] - 2), (5, 5, 5))
        assert along[reached(FMRI(spot), problem)[0], vertex].max() < 15


def test_a_grey_matter_mask_keeps_a_cluster_from_the_nearer_bank_across_a_gap(problem):
    """Two flat banks at x = 0 and 6 mm. The first has 4 mm of grey matter, and the second 1 mm."""
    y, z = np.mgrid[:6, :6].reshape(2, -1)
    corners = np.flatnonzero((y < 5) & (z < 5))[:, None]
    triangles = np.r_[corners + np.array([0, 1, 6]), corners + np.array([1, 7, 6])]
    src = [dict(problem.forward["src"][0], rr=np.c_[0 * y + x, y, z] / 1e3, tris=triangles) for x in (0, 6)]
    sources = replace(problem.sources, subject="flat", vertices=np.array([14, 14]), parts=np.arange(2))
    flat = {"src": src, "mri_head_t": mne.transforms.Transform("mri", "head")}
    banks = Problem(flat, sources, np.ones((2, 1, 1)), np.ones((2, 1)), np.ones((1, 1)), 1)
    grid, values, grey = from_matvec(np.eye(3), [0.5, 0, 0]), np.zeros((6, 6, 6)), np.ones((6, 6, 6))
    values[3, 2, 2], grey[4] = 9, 0.2
    spot, options = nib.Nifti1Image(values, grid), {"mri_to_mni": np.eye(4)}
    assert reached(FMRI(spot, **options), banks) == [[1]]
    assert reached(FMRI(spot, mask=nib.Nifti1Image(grey, grid), **options), banks) == [[0]]


def test_a_mask_on_another_grid_empties_the_clusters_outside_it(problem, image):
    mask = balls([PLACES[1]], [1], 20, from_matvec(2 * np.eye(3), PLACES[1] - 21), (22, 22, 22))
    masked, plain = reached(FMRI(image, mask=mask), problem), reached(FMRI(image), problem)
    assert [bool(sources) for sources in masked] == [False, True, False, False]
    assert len(np.intersect1d(masked[1], plain[1])) >= 0.8 * len(np.union1d(masked[1], plain[1]))


def test_a_cluster_in_the_thalamus_is_not_put_on_the_medial_wall(problem):
    assert [bool(each) for each in reached(FMRI(balls([PLACES[0], [-5, -15, 8]], (9, 8))), problem)] == [True, False]


def test_a_real_motor_map_lands_on_the_two_hand_areas(problem, forward):
    path = load_sample_motor_activation_image()
    clusters = FMRI(path, threshold=5, extent=20, sign="both").clusters(problem)
    labels = ndimage.label(nib.load(path).get_fdata() > 5, ndimage.generate_binary_structure(3, 2))[0]
    right, left = (max((each for each in clusters if sign * each.peak > 0), key=lambda c: c.size) for sign in (1, -1))
    assert right.size == np.bincount(labels.ravel())[1:].max()
    for cluster, x in ((right, 38), (left, -38)):
        assert np.linalg.norm(mni(forward)[cluster.sources].mean(axis=0) - [x, -24, 55]) < 10


def test_every_way_from_a_persons_head_to_the_map_gives_the_same_sources(problem, image, tmp_path):
    centre, turn = [12.0, -30, 21], Rotation.from_euler("x", 20, degrees=True).as_matrix()
    to_scanner, talairach = from_matvec(np.eye(3), centre), from_matvec(1.05 * turn, [3, -8, 15])
    axes, mri = np.array([[-32.0, 0, 0], [0, 0, 32], [0, -32, 0]]), tmp_path / "people" / "anna" / "mri"
    (mri / "transforms").mkdir(parents=True)
    nib.MGHImage(np.zeros((8, 8, 8), np.uint8), from_matvec(axes, centre - axes @ [4, 4, 4])).to_filename(
        mri / "T1.mgz"
    )
    lines = "\n".join(" ".join(map(str, row)) for row in talairach[:3])
    (mri / "transforms" / "talairach.xfm").write_text(f"MNI Transform File\nLinear_Transform =\n{lines};\n")
    to_mni, subjects = talairach @ to_scanner, tmp_path / "people"
    priors = [
        FMRI(moved(image, to_mni), subjects_dir=subjects),
        FMRI(moved(image, to_mni), mri_to_mni=to_mni),
        FMRI(moved(image, to_mni), mri_to_mni=mne.read_talxfm("anna", subjects)),
        FMRI(moved(image, to_scanner), space="subject", subjects_dir=str(subjects)),
    ]
    for prior in priors:
        assert reached(prior, of_subject(problem, "anna")) == reached(FMRI(image), problem)
    of_the_call = replace(of_subject(problem, "anna"), subjects_dir=subjects)
    assert reached(FMRI(moved(image, to_mni)), of_the_call) == reached(FMRI(image), problem)


def test_a_map_of_too_many_clusters_is_refused(problem, image, monkeypatch):
    monkeypatch.setattr(peb.priors.base, "MAX_COMPONENTS", 2)
    with pytest.raises(ValueError, match=r"3 components are past the limit of 2.*threshold"):
        FMRI(image).components(problem)


def test_a_subjects_map_without_that_subjects_mri_is_refused_and_the_remedy_works(problem, image):
    with pytest.raises(ValueError, match=r"'anna'.*T1\.mgz.*mri_to_mni=np\.eye\(4\)"):
        FMRI(image, space="subject").components(of_subject(problem, "anna"))
    with pytest.raises(ValueError, match=r"the head is the template.*space='mni'"):
        FMRI(image, space="subject").components(problem)
    assert reached(FMRI(image, mri_to_mni=np.eye(4)), of_subject(problem, "anna")) == reached(FMRI(image), problem)


@pytest.mark.parametrize("subject", ["anna", "", "fsaverage_scaled"])
def test_an_mni_map_without_a_way_from_the_head_is_refused(problem, image, subject):
    with pytest.raises(ValueError, match=r"talairach\.xfm.*mri_to_mni"):
        FMRI(image).components(of_subject(problem, subject))


def test_a_cluster_in_a_volume_takes_the_grid_points_around_it(volume):
    info, places = peb.simulate.sensors(meg=False), mni(volume)
    source = np.linalg.norm(places - [25, 13, 53], axis=1).argmin()
    cov, field = mne.make_ad_hoc_cov(info), volume["sol"]["data"][-info["nchan"] :, 3 * source]
    noise = np.sqrt(cov.data)[:, None] * np.random.default_rng(0).standard_normal((len(field), 40))
    evoked = mne.EvokedArray(5e-8 * np.outer(field, np.hanning(40)) + noise, info)
    prior = FMRI(balls([places[source] + 3, [-70, -100, -60]], (9, 8), radius=2.9), mri_to_mni=np.eye(4))
    assert reached(prior, prepare(volume)) == [[source], []]
    assert peb.invert(evoked, volume, cov, priors=["iid", prior]).stc.data[:, 20].argmax() == source
    with pytest.raises(ValueError, match="pass an image"):
        FMRI((gifti([9]), gifti([9]))).components(prepare(volume))


def test_a_mixed_space_takes_clusters_on_the_cortex_and_below_it(cache):
    grid = OFF + 8 * (np.argwhere(np.ones((3, 3, 3))) - 1)
    src = fsaverage.template_source_space("oct5")
    src += mne.setup_volume_source_space("fsaverage", pos={"rr": grid / 1e3, "nn": np.tile([0.0, 0, 1], (27, 1))})
    sphere = mne.make_sphere_model((0, -0.02, 0), head_radius=None)
    info = mne.pick_info(peb.simulate.sensors(montage=None), [0, 1, 2])
    mixed = prepare(mne.make_forward_solution(info, None, src, sphere))
    cortical, deep = reached(FMRI(balls([PLACES[0], OFF], (9, 8), radius=3.9)), mixed)
    assert cortical and mixed.sources.on_surface[cortical].all()
    assert deep == [len(mixed.sources) - 14]


def test_surface_maps_of_every_format_give_the_same_clusters(problem, white, forward, tmp_path):
    near = [np.linalg.norm(points - place, axis=1) < 6 for (points, _), place in zip(white, PLACES, strict=True)]
    values = [np.where(near[0], 9.0, np.nan), np.where(near[1], -8.0, 0)]
    for hemi, each in zip(("lh", "rh"), values, strict=True):
        gifti(each).to_filename(tmp_path / f"{hemi}.func.gii")
        nib.MGHImage(np.float32(each)[:, None, None], np.eye(4)).to_filename(tmp_path / f"{hemi}.mgh")
        nib.freesurfer.write_morph_data(tmp_path / f"{hemi}.sig", each)
    stc = mne.SourceEstimate(np.concatenate(values), [np.arange(10242)] * 2, 0, 1, "fsaverage")
    expected = reached(FMRI(stc, sign="both"), problem)
    for given_map in (
        *([tmp_path / f"{hemi}.{suffix}" for hemi in ("lh", "rh")] for suffix in ("func.gii", "mgh", "sig")),
        [gifti(np.r_[each, np.zeros(163842 - 10242)]) for each in values],
    ):
        assert reached(FMRI(given_map, sign="both"), problem) == expected
    distances = np.linalg.norm(mni(forward)[:, None] - PLACES, axis=2).min(axis=1)
    assert set(np.flatnonzero(distances < 6)) <= set(found := np.concatenate(expected))
    assert distances[found].max() < 15


@pytest.mark.parametrize("whole", [True, False])
def test_an_estimate_on_the_sources_gives_just_those_sources(problem, whole):
    labels = peb.forward.template_labels(10)
    inside = [problem.sources.in_label(label) for label in (labels[2], labels[15])]
    stc = problem.sources.estimate(np.c_[9 * inside[0] + 8 * inside[1]], 0, 1)
    found = reached(FMRI(stc if whole else stc.in_label(labels[2] + labels[15])), problem)
    cortex = ~fsaverage.medial_wall(problem.sources)
    assert found == [np.flatnonzero(each & cortex).tolist() for each in inside]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"threshold": 20}, ValueError, "reaches 9"),
        ({"sign": "negative"}, ValueError, "change the sign"),
        ({"threshold": -3}, ValueError, "by sign"),
        ({"threshold": np.nan}, ValueError, "threshold is nan"),
        ({"extent": 2.5}, ValueError, "whole number"),
        ({"extent": 10_000}, ValueError, "extent of 10000"),
        ({"sign": "up"}, ValueError, "positive, negative, both"),
        ({"space": "talairach"}, ValueError, "mni, subject"),
        ({"space": "subject", "mri_to_mni": np.eye(4)}, ValueError, "leave it out"),
        ({"mri_to_mni": np.eye(3)}, ValueError, "4 x 4"),
        ({"mri_to_mni": from_matvec(np.eye(3), [1, 2, 3]).T}, ValueError, "transposed"),
        ({"mri_to_mni": np.diag([1e3, 1e3, 1e3, 1])}, ValueError, "mm to mm"),
        ({"mri_to_mni": mne.transforms.Transform("head", "mri")}, ValueError, "read_talxfm"),
        ({"subjects_dir": "no such folder"}, FileNotFoundError, "subjects_dir"),
        ({"mask": nib.Nifti1Image(np.zeros((4, 4, 4)), AFFINE)}, ValueError, "mask"),
    ],
)
def test_a_wrong_option_is_refused(problem, image, options, error, message):
    with pytest.raises(error, match=message):
        FMRI(image, **options).components(problem)


@pytest.mark.parametrize(
    ("given_map", "error", "message"),
    [
        ("no such map.nii", FileNotFoundError, "does not exist"),
        (np.ones((4, 4, 4)), TypeError, "nibabel image"),
        (nib.Nifti1Image(np.ones((4, 4, 4, 2)), AFFINE), ValueError, "pick one volume"),
        (nib.Nifti1Image(np.ones((4, 4, 4)), None), ValueError, "affine"),
        (nib.Nifti1Image(np.ones((4, 4, 4), np.complex64), AFFINE), TypeError, "real statistic"),
        (nib.Nifti1Image(np.full((4, 4, 4), np.nan), AFFINE), ValueError, "Nothing in the map"),
        (gifti([9, 9]), ValueError, "left, right"),
        ([gifti([9, 9])], ValueError, "left, right"),
        ([gifti([9], AnatomicalStructurePrimary="CortexRight"), gifti([9])], ValueError, "other's place"),
        ([gifti(np.ones((5, 3)))] * 2, ValueError, "one value for each vertex"),
        ([gifti(np.full(32492, 9))] * 2, ValueError, "32492 vertices"),
        (mne.SourceEstimate(np.full((2, 3), 9.0), [[0], [0]], 0, 1), ValueError, "3 time points"),
        (mne.SourceEstimate(np.full((2, 1), 9.0), [[0], [0]], 0, 1, "anna"), ValueError, "morph"),
    ],
)
def test_a_wrong_map_is_refused(problem, given_map, error, message):
    with pytest.raises(error, match=message):
        FMRI(given_map).components(problem)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("kept", [0.001, 0.5])
def test_a_truncated_file_is_refused(image, tmp_path, name, kept):
    image.to_filename(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: round(kept * path.stat().st_size)])
    with pytest.raises(OSError, match="truncated"):
        FMRI(path)


def test_a_map_with_nothing_on_the_cortex_is_refused(eeg, forward):
    with pytest.raises(ValueError, match="on the cortex"):
        peb.invert(eeg[0], forward, eeg[1], priors=["iid", FMRI(balls([OFF], [9]))])
