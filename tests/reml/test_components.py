import numpy as np
import pytest
from hypothesis import given, strategies as st

from peb import reml


@given(st.integers(0, 10**6), st.integers(1, 9))
def test_every_form_acts_as_its_dense_matrix(seed, size):
    rng = np.random.default_rng(seed)
    variances, columns, operator = rng.random(size), rng.standard_normal((size, 2)), rng.standard_normal((3, size))
    forms = [
        (reml.Diagonal(variances), np.diag(variances)),
        (reml.LowRank(columns), columns @ columns.T),
        (reml.Dense(columns @ columns.T), columns @ columns.T),
    ]
    for component, matrix in forms:
        assert (component.size, component.trace()) == pytest.approx((size, np.trace(matrix)))
        np.testing.assert_allclose(component.dense(), matrix)
        np.testing.assert_allclose(component.transform(operator).dense(), operator @ matrix @ operator.T)


@pytest.mark.parametrize(
    ("form", "values", "message"),
    [
        (reml.Diagonal, [1, -1], "negative"),
        (reml.Diagonal, [[1, 1]], "dimension"),
        (reml.LowRank, [1, np.nan], "NaN"),
        (reml.Dense, [[1, 1], [0, 1]], "symmetric"),
        (reml.Dense, [[1, 2], [2, 1]], "semi-definite"),
    ],
)
def test_what_is_no_covariance_is_refused(form, values, message):
    with pytest.raises(ValueError, match=message):
        form(np.array(values))
