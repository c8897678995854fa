"""Kernels as projects write them: in a package, tuned, and with heuristics. Annotations would change what Triton does."""
# ruff: noqa: ANN001

import triton
import triton.language as tl

from .helpers import row_of


@triton.autotune(
    configs=[
        triton.Config({"BLOCK": 64}, num_warps=1),
        triton.Config({"BLOCK": 256}, num_warps=4, num_stages=2),
    ],
    key=["n"],
)
@triton.heuristics({"HAS_BIAS": lambda args: args["bias"] is not None})
@triton.jit
def axpy(x, bias, y, n, stride, alpha=2.0, BLOCK: tl.constexpr = 32, HAS_BIAS: tl.constexpr = False) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = alpha * tl.load(x + i * stride, mask=i < n)
    if HAS_BIAS:
        value += tl.load(bias + i, mask=i < n)
    tl.store(y + i, value, mask=i < n)


@triton.jit
def softmax(x: tl.const, y, n, BLOCK: tl.constexpr, OUT: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    start = tl.program_id(0) * n
    row = row_of(x + start, columns, columns < n).to(tl.float32)
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + start + columns, (powers / tl.sum(powers, axis=0)).to(OUT), mask=columns < n)


@triton.jit
def matmul(a, b, c, SIZE: tl.constexpr) -> None:
    tile = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    tl.store(c + tile, tl.dot(tl.load(a + tile), tl.load(b + tile)))


@triton.jit
def choose(keep, out, big, flip, BLOCK: tl.constexpr) -> None:
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.where(tl.load(keep + i) != flip, big, 0))


@triton.jit
def tiles(a, b, c, k, BLOCK: tl.constexpr) -> None:
    row = tl.program_id(0) * BLOCK
    total = tl.zeros([BLOCK, BLOCK], tl.float32)
    for start in range(0, k, 32):
        total = tl.dot(a.load([row, start]), b.load([0, start]).T, total)
    c.store([row, 0], total)


@triton.jit
def tiles_of_pointers(a, b, c, m, n, k, BLOCK: tl.constexpr) -> None:
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [BLOCK, 32])
    right = tl.make_tensor_descriptor(b, [n, k], [k, 1], [BLOCK, 32])
    tiles(left, right, tl.make_tensor_descriptor(c, [m, n], [n, 1], [BLOCK, BLOCK]), k, BLOCK)
