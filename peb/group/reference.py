"""A reference space for subjects' sensors (Litvak & Friston 2008).

With G a subject's whitened lead field on the common sources and G₀ the reference, A is the rotation that brings A G
nearest to G₀: the orthogonal factor of the regression G₀ G'. The regression itself would fit the mismatch between two
cortices from the weakest modes, whose noise then swamps the response. A rotation keeps the noise white.

By default the rows of G₀ are the leading eigenvectors of the mean of G'G. That does not depend on who comes first, and
exists across systems and modalities.
"""

from collections.abc import Iterable

import numpy as np
from scipy import linalg

# The reference has the modes above this share of its strongest one's power. Weaker ones hardly agree between subjects.
_WEAKEST_MODE = 1e-3


def reference_field(fields: Iterable[np.ndarray]) -> np.ndarray:
    """G₀, of shape (modes, columns), from each subject's `fields` of shape (own modes, columns)."""
    products, most = 0.0, 0
    for field in fields:
        products, most = products + field.T @ field / np.sum(field**2), max(most, len(field))
    size = len(np.asarray(products))
    powers, axes = linalg.eigh(products, subset_by_index=(max(size - most, 0), size - 1))
    kept = powers > _WEAKEST_MODE * powers[-1]
    return (axes[:, kept] * np.sqrt(powers[kept] / powers.sum())).T[::-1]


def alignment(reference: np.ndarray, field: np.ndarray) -> np.ndarray:
    """A, of shape (reference modes, own modes)."""
    return linalg.polar(reference @ field.T)[0]
