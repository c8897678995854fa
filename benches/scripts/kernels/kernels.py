"""Kernels as people write them. As a program, it saves the PTX of those that need no Hopper, for any release to run."""

import json
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.int32) -> None:
    rows, columns = tl.program_id(1) * 128 + tl.arange(0, 128), tl.program_id(0) * 128 + tl.arange(0, 128)
    depth, sums = tl.arange(0, 32), tl.zeros((128, 128), tl.float32)
    left, right = a + rows[:, None] * n + depth[None, :], b + depth[:, None] * n + columns[None, :]
    for first in range(0, n, 32):
        sums = tl.dot(tl.load(left + first), tl.load(right + first * n), sums)
    tl.store(out + rows[:, None] * n + columns[None, :], sums)


@triton.jit
def matmul_tma(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.int32) -> None:
    row, column, sums = tl.program_id(1) * 128, tl.program_id(0) * 128, tl.zeros((128, 128), tl.float32)
    for first in range(0, n, 64):
        sums = tl.dot(a.load([row, first]), b.load([first, column]), sums)
    out.store([row, column], sums)


@triton.jit
def attention(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.int32) -> None:
    """One head of 64 over `n` tokens. `a` holds the queries, and `b` the keys and then the values."""
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    own = tl.program_id(0) * 64 * 64 + tile
    queries, sums = tl.load(a + own), tl.zeros((64, 64), tl.float32)
    top, total = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    for first in range(0, n, 64):
        scores = tl.dot(queries, tl.trans(tl.load(b + first * 64 + tile))) * (1.44269504 / 8)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        sums = tl.dot(weights.to(tl.float16), tl.load(b + (n + first) * 64 + tile), sums * fade[:, None])
        top, total = new_top, total * fade + tl.sum(weights, 1)
    tl.store(out + own, sums / total[:, None])


def save_ptx(kernel: triton.JITFunction) -> int:
    """Gives the bytes of shared memory that it needs."""
    signature = {"a": "*fp16", "b": "*fp16", "out": "*fp32", "n": "i32"}
    aligned = {(place,): [["tt.divisibility", 16]] for place in range(4)}
    compiled = triton.compile(triton.compiler.ASTSource(kernel, signature, attrs=aligned), GPUTarget("cuda", 80, 32))
    Path(f"{kernel.__name__}.ptx").write_text(compiled.asm["ptx"])
    return compiled.metadata.shared


if __name__ == "__main__":
    shared_bytes = {kernel.__name__: save_ptx(kernel) for kernel in [matmul, attention]}
    Path("shared_bytes.rhai").write_text(f"export const OF = #{json.dumps(shared_bytes)};")
