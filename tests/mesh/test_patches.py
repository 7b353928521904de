import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import Delaunay

from peb import mesh


def sheet(spacing=1.0, side=60, seed=0):
    """A flat mesh of nearly equilateral triangles, numbered at random."""
    rng = np.random.default_rng(seed)
    x, y = np.meshgrid(np.arange(0, side, spacing), np.arange(0, side, spacing * 0.866))
    x[::2] += spacing / 2
    flat = rng.permutation(np.c_[x.ravel(), y.ravel()] + rng.normal(0, spacing / 20, (x.size, 2)))
    return np.c_[flat, np.zeros(len(flat))], Delaunay(flat).simplices


@pytest.mark.parametrize("spacing", [0.7, 2.0])
@pytest.mark.parametrize("width", [3.0, 6.0])
def test_patch_is_a_gaussian_of_the_stated_width_on_any_mesh(spacing, width):
    points, triangles = sheet(spacing)
    graph = mesh.surface_graph(points, triangles)
    centre = np.linalg.norm(points - [30, 30, 0], axis=1).argmin()
    patch = mesh.gaussian_patches(graph, width).at(np.array([centre])).toarray()[0]
    distances = dijkstra(graph, indices=centre)
    assert np.corrcoef(patch, np.exp(-0.5 * (distances / width) ** 2))[0, 1] > 0.96
    assert np.sqrt(patch @ distances**2 / 2) == pytest.approx(width, rel=0.1)


def test_patch_does_not_jump_a_sulcus():
    points, triangles = sheet(2.0)
    folded = np.c_[np.abs(points[:, 0] - 30), points[:, 1], np.sign(points[:, 0] - 30)]
    centre = np.linalg.norm(points - [10, 30, 0], axis=1).argmin()
    patch = mesh.gaussian_patches(mesh.surface_graph(folded, triangles), 4.0).at(np.array([centre])).toarray()[0]
    assert patch[points[:, 0] > 34].sum() == 0


@given(st.integers(0, 1000), st.sampled_from([0, 0.3, 3, 12]))
def test_smoothing_is_the_mean_over_each_patch(seed, width):
    points, triangles = sheet(4.0, 30, seed)
    rng = np.random.default_rng(seed)
    kept = np.flatnonzero(rng.random(len(points)) < 0.8)
    patches = mesh.gaussian_patches(mesh.surface_graph(points, triangles), width, kept)
    matrix, values = patches.at(np.arange(len(kept))).toarray(), rng.standard_normal((len(kept), 3))
    np.testing.assert_allclose(matrix.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(patches.smooth(values), matrix @ values, atol=1e-5)


def test_storage_grows_as_the_vertices_do():
    coarse, fine = (mesh.gaussian_patches(mesh.surface_graph(*sheet(step)), 8.0).root for step in (2.0, 0.6))
    assert fine.nnz / fine.shape[0] < 1.5 * coarse.nnz / coarse.shape[0]


def test_cell_centres_are_near_and_their_own():
    graph = mesh.surface_graph(*sheet(2.0))
    own = np.arange(graph.shape[0])
    centres = mesh.cell_centres(graph, 8.0, own)
    np.testing.assert_array_equal(centres[centres], centres)
    assert dijkstra(graph)[own, centres].max() <= 8
    assert len(set(centres)) < len(own) / 8


def test_parcels_are_connected_and_of_like_size():
    graph = mesh.surface_graph(*sheet(2.0))
    parcels = mesh.parcellate(graph, 12)
    assert [connected_components(graph[parcels == at][:, parcels == at])[0] for at in range(12)] == [1] * 12
    assert np.bincount(parcels).max() < 8 * np.bincount(parcels).min()


def test_decimated_graph_keeps_distances():
    points, triangles = sheet()
    kept = np.arange(0, len(points), 10)
    along = dijkstra(mesh.decimated_graph(points, triangles, kept), indices=0)[1:]
    assert np.median(along / np.linalg.norm(points[kept[1:]] - points[0], axis=1)) == pytest.approx(1.05, abs=0.05)
