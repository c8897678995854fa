"""Functions for `torch.compile` to write kernels for."""

from collections.abc import Callable

import torch
from handwritten import integers, normal
from torch.nn import functional


def compiled(function: Callable[..., object], arguments: Callable[[], list[torch.Tensor]]) -> Callable[[], object]:
    optimized = torch.compile(function, dynamic=False)
    return lambda: optimized(*arguments())


WORKLOADS: dict[str, Callable[[], object]] = {
    "cross_entropy": compiled(
        lambda x, y: functional.cross_entropy(x, y, reduction="none"),
        lambda: [normal(6, 100), integers(100, 6, dtype=torch.int64)],
    ),
    "variance": compiled(lambda x: torch.var_mean(x, 1), lambda: [normal(2, 1500, dtype=torch.bfloat16)]),
    "embedding_gelu": compiled(
        lambda table, i: functional.gelu(table[i]),
        lambda: [normal(20, 24, dtype=torch.float16), integers(20, 13, dtype=torch.int64)],
    ),
    "max_pool": compiled(lambda x: functional.max_pool2d(x, 3, 2, 1), lambda: [normal(1, 2, 13, 13)]),
    "upsample": compiled(
        lambda x: functional.interpolate(x, scale_factor=1.7, mode="bilinear"), lambda: [normal(1, 2, 7, 9)]
    ),
    "argmax": compiled(lambda x: (x.argmax(0), (x > 2).any(0)), lambda: [normal(37, 11)]),
    "sort": compiled(lambda x: torch.sort(x, stable=True), lambda: [integers(9, 3, 50)]),
    "index_add": compiled(
        lambda x, i, y: x.index_add_(0, i, y // 3 - y % 7),
        lambda: [integers(9, 10, 8), integers(10, 30, dtype=torch.int64), integers(99, 30, 8) - 50],
    ),
    "long_cumsum": compiled(lambda x: x.cumsum(0, dtype=torch.int32), lambda: [integers(9, 9000, dtype=torch.int8)]),
}
