"""The activity that a linear model's outputs stand for."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import check_array

from peb.predict.spatial.inputs import standardise

# The outputs of a multinomial model sum to a constant, to the precision of float32 at worst.
_DEPENDENT = 1e-5


def patterns(model: Any, X: ArrayLike) -> np.ndarray:
    """How each feature varies with a linear model's outputs: ``cov(X) W cov(X W)⁻¹`` for weights W (Haufe et al. 2014).

    A weight may be large only to cancel noise; a pattern is large where the signal is.

    Parameters
    ----------
    model : fitted linear estimator or pipeline, or array of shape (features,) or (outputs, features)
        An array holds weights, as ``coef_`` does. A pipeline's patterns are over the features that enter it.
    X : array, shape (samples, features)
        Usually the training data.

    Returns
    -------
    ndarray, shape (features,) for one output, or (outputs, features)
        In units of X for one unit of output. Zero for an output that is constant.
    """
    features = check_array(X, dtype=np.float64, ensure_min_samples=2)
    outputs = standardise(np.asarray(_outputs(model, X, features), float).reshape(len(features), -1))
    result = np.zeros((len(outputs.varying), features.shape[1]))
    unmixing = np.linalg.pinv(outputs.values, rtol=_DEPENDENT) / outputs.scale[:, None]
    result[outputs.varying] = unmixing @ (features - features.mean(axis=0))
    return result[0] if len(result) == 1 else result


def _outputs(model: Any, X: ArrayLike, features: np.ndarray) -> np.ndarray:
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    if hasattr(model, "fit"):
        if is_classifier(model) or not hasattr(model, "predict"):
            raise TypeError(f"A {type(model).__name__} has no linear output; pass a linear model, or its weights.")
        return model.predict(X)
    weights = check_array(model, ensure_2d=False, input_name="model")
    if weights.shape[-1] != features.shape[1]:
        raise ValueError(f"The weights have shape {weights.shape}; give a row of {features.shape[1]} for each output.")
    return features @ weights.T
