"""Triton kernels of the kinds that people write. A pointer that is written has `out` in its name."""

from collections.abc import Callable

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, device="cuda").to(dtype)


def integers(high: int, *shape: int, dtype: torch.dtype = torch.int32) -> torch.Tensor:
    return torch.randint(high, shape, device="cuda").to(dtype)


@triton.jit
def attention(q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, n: tl.int32) -> None:
    rows, depth = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 16)
    queries = tl.load(q + rows[:, None] * 16 + depth, rows[:, None] < n, 0.0)
    most, total = tl.full([64], -float("inf"), tl.float32), tl.zeros([64], tl.float32)
    mixed = tl.zeros([64, 16], tl.float32)
    for start in range(0, n, 16):
        keys = start + tl.arange(0, 16)
        scores = tl.dot(queries, tl.load(k + keys * 16 + depth[:, None], keys[None, :] < n, 0.0)) * 0.25
        scores = tl.where(keys <= rows[:, None], scores, -float("inf"))
        higher = tl.maximum(most, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(most - higher)
        values = tl.load(v + keys[:, None] * 16 + depth, keys[:, None] < n, 0.0)
        mixed = mixed * decay[:, None] + tl.dot(weights.to(tl.float16), values)
        most, total = higher, total * decay + tl.sum(weights, 1)
    tl.store(out + rows[:, None] * 16 + depth, mixed / total[:, None], rows[:, None] < n)


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, out: tl.tensor, depth: tl.int32, step: tl.constexpr) -> None:
    rows, side, inner = tl.arange(0, 64), tl.arange(0, 32), tl.arange(0, step)
    total = tl.zeros([64, 32], out.dtype.element_ty)
    for start in range(0, depth, step):
        left = tl.load(a + rows[:, None] * depth + start + inner)
        right = tl.load(b + (start + inner[:, None]) * 32 + side)
        total = tl.dot(left, right, total, out_dtype=out.dtype.element_ty)
    tl.store(out + rows[:, None] * 32 + side, total)


@triton.jit
def dropout(x: tl.tensor, out: tl.tensor, n: tl.int32, seed: tl.int32) -> None:
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    noisy = tl.load(x + i, i < n) + tl.randn(seed + 1, i)
    tl.store(out + i, tl.where(tl.rand(seed, i) > 0.3, noisy, 0.0), i < n)


@triton.jit
def sort_and_count(x: tl.tensor, out: tl.tensor, out_counts: tl.tensor) -> None:
    i = tl.arange(0, 256)
    values = tl.load(x + i)
    tl.store(out + i, tl.gather(tl.sort(values), 255 - i, 0))
    tl.store(out_counts + tl.arange(0, 32), tl.histogram(values % 32, 32))


@triton.jit
def locked_sum(x: tl.tensor, out: tl.tensor, out_lock: tl.tensor) -> None:
    i = tl.arange(0, 128)
    mine = tl.load(x + tl.program_id(0) * 128 + i)
    while tl.atomic_cas(out_lock, 0, 1) == 1:
        pass
    tl.store(out + i, tl.load(out + i) + mine)
    tl.debug_barrier()
    tl.atomic_xchg(out_lock, 0)


@triton.jit
def compose(a: tl.tensor, b: tl.tensor, c: tl.tensor, d: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    return a * c, b * c + d


@triton.jit
def recurrence(gates: tl.tensor, x: tl.tensor, out: tl.tensor) -> None:
    i = tl.arange(0, 2)[:, None] * 128 + tl.arange(0, 128)
    _, state = tl.associative_scan((tl.sigmoid(tl.load(gates + i)), tl.load(x + i)), 1, compose, reverse=True)
    tl.store(out + i, state)


@triton.jit
def transpose_fp8(x: tl.tensor, out: tl.tensor, rows: tl.int32, columns: tl.int32) -> None:
    source = tl.make_block_ptr(x, (rows, columns), (columns, 1), (0, 0), (32, 32), (1, 0))
    target = tl.make_block_ptr(out, (columns, rows), (rows, 1), (0, 0), (32, 32), (1, 0))
    tile = tl.load(source, boundary_check=(0, 1)).to(tl.float32).to(tl.float8e4nv)
    tl.store(target, tl.trans(tile).to(tl.uint8, bitcast=True), boundary_check=(0, 1))


@triton.jit
def segment_max(x: tl.tensor, segments: tl.tensor, out: tl.tensor, n: tl.int32) -> None:
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.atomic_max(out + tl.load(segments + i, i < n), tl.load(x + i, i < n), i < n)


@triton.jit
def special_doubles(x: tl.tensor, out: tl.tensor) -> None:
    i = tl.arange(0, 128)
    v = tl.load(x + i)
    tl.store(out + i, libdevice.lgamma(v) + libdevice.pow(tl.abs(v), v) + tl.sin(v * 1e12) + libdevice.erfc(v))


def product(dtype: torch.dtype, result: torch.dtype, step: int) -> None:
    a, b = ((normal(*shape) * 8).to(dtype) for shape in [(64, 3 * step), (3 * step, 32)])
    matmul[(1,)](a, b, normal(64, 32, dtype=result), 3 * step, step, num_stages=3)


WORKLOADS: dict[str, Callable[[], object]] = {
    "attention": lambda: attention[(2,)](*(normal(72, 16, dtype=torch.float16) for _ in range(4)), 72),
    "matmul_int8": lambda: product(torch.int8, torch.int32, 32),
    "matmul_tf32": lambda: product(torch.float32, torch.float32, 16),
    "dropout": lambda: dropout[(3,)](normal(300), normal(300), 300, 7),
    "sort_and_count": lambda: sort_and_count[(1,)](integers(999, 256), integers(1, 256), integers(1, 32)),
    "locked_sum": lambda: locked_sum[(4,)](integers(99, 512), integers(1, 128), integers(1, 1)),
    "recurrence": lambda: recurrence[(1,)](normal(256), normal(256), normal(256)),
    "transpose_fp8": lambda: transpose_fp8[(1,)](
        normal(27, 32, dtype=torch.bfloat16), normal(32, 27, dtype=torch.uint8), 27, 32
    ),
    "segment_max": lambda: segment_max[(4,)](normal(200), integers(50, 200), normal(50), 200),
    "special_doubles": lambda: special_doubles[(1,)](*(normal(128, dtype=torch.float64) for _ in range(2))),
}
