"""Times a NumPy expression on the benchmark's own tensors."""

import timeit

import numpy as np


def fastest(expression: str, runs: int, **arrays: np.ndarray) -> float:
    names = {"np": np, "rng": np.random.default_rng(0), **arrays}
    return min(timeit.repeat(expression, globals=names, number=1, repeat=runs))
