import numpy as np
from hypothesis import given, strategies as st
from scipy import ndimage, sparse

from peb import mesh


def test_a_vertex_goes_to_the_nearest_seed_along_the_graph_within_the_limit():
    chain = sparse.diags_array([[1.0, 1, 5, 1, 1, 9]] * 2, offsets=[1, -1], format="csr")
    assert mesh.nearest_seeds(chain, np.array([5, 0]), 3).tolist() == [1, 1, 1, 0, 0, 0, -1]


def test_a_path_through_voxels_does_not_cross_a_gap():
    banks = np.zeros((3, 9, 1), bool)
    banks[[0, 2]] = banks[1, 0] = True
    voxels, seeds = np.argwhere(banks), np.array([[2, 8, 0], [-0.4, 2, 0]])
    owners = mesh.nearest_through(voxels, 2 * np.eye(3), seeds, 100)
    # The top of the first bank is 2 steps from the first seed as the crow flies, and 6 from the second.
    assert owners[voxels[:, 0] == 0].tolist() == [1] * 9
    assert owners[voxels[:, 0] == 2].tolist() == [1] * 2 + [0] * 7
    assert mesh.nearest_through(voxels, 2 * np.eye(3), seeds, 5)[voxels[:, 0] == 0].tolist() == [1] * 5 + [-1] * 4


@given(st.integers(0, 2**32 - 1), st.floats(0.05, 0.6))
def test_clusters_are_those_that_scipy_labels_for_each_sign(seed, density):
    signs = np.random.default_rng(seed).choice([-1, 0, 1], (7, 6, 5), p=[density / 2, 1 - density, density / 2])
    signs[0, 0, 0] = 1
    found = mesh.connected_clusters(mesh.voxel_graph(np.argwhere(signs)), signs[signs != 0])
    positive, negative = (ndimage.label(signs == sign, ndimage.generate_binary_structure(3, 2))[0] for sign in (1, -1))
    expected = (positive - negative)[signs != 0]
    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)
