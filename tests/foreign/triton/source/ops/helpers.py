"""A function that another file's kernel inlines."""

import triton
import triton.language as tl


@triton.jit
def row_of(pointer: tl.tensor, columns: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(pointer + columns, mask=mask, other=float("-inf"))
