"""NumPy's answers, and the layers of `std/oracle` as plain loops."""

import itertools
import math
from typing import Any

import ml_dtypes
import numpy as np

Array = np.ndarray


def evaluate(expression: str, **arrays: Any) -> Any:  # noqa: ANN401
    with np.errstate(all="ignore"):
        return eval(expression, {"np": np, "ml": ml_dtypes, "math": math, **arrays})


def conv2d(x: Array, w: Array, stride: list[int], padding: list[int], dilation: list[int], groups: int) -> Array:
    x = np.pad(x, [(0, 0), (0, 0), *((width, width) for width in padding)])
    size = [(x.shape[2 + i] - dilation[i] * (w.shape[2 + i] - 1) - 1) // stride[i] + 1 for i in (0, 1)]
    y = np.zeros([len(x), len(w), *size])
    for n, o, i, j, c, r, s in itertools.product(*map(range, y.shape + w.shape[1:])):
        channel = o // (len(w) // groups) * w.shape[1] + c
        y[n, o, i, j] += w[o, c, r, s] * x[n, channel, i * stride[0] + r * dilation[0], j * stride[1] + s * dilation[1]]
    return y


def attention(q: Array, k: Array, v: Array, causal: bool) -> Array:
    y = np.zeros([*q.shape[:2], v.shape[2]])
    for head, i in itertools.product(*map(range, q.shape[:2])):
        seen = range(min(i + 1, k.shape[1]) if causal else k.shape[1])
        weights = [math.exp(q[head, i] @ k[head, j] / math.sqrt(q.shape[2])) for j in seen]
        y[head, i] = sum(weights[j] * v[head, j] for j in seen) / sum(weights)
    return y


def rope(x: Array, interleaved: bool, first: int) -> Array:
    y, half = np.zeros(x.shape), x.shape[2] // 2
    for head, t, i in itertools.product(range(len(x)), range(x.shape[1]), range(half)):
        a, b = (2 * i, 2 * i + 1) if interleaved else (i, i + half)
        turned = complex(x[head, t, a], x[head, t, b]) * np.exp(1j * (first + t) / 10000 ** (i / half))
        y[head, t, a], y[head, t, b] = turned.real, turned.imag
    return y
