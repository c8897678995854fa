"""A reference in NumPy, as a team might have it."""

import numpy as np


def softplus(x: np.ndarray, beta: float) -> np.ndarray:
    return np.log1p(np.exp(beta * x.astype(np.float64))) / beta
