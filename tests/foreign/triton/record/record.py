"""Runs every workload on a GPU, and writes each kernel's PTX, its data and a suite for each into a folder.

Needs PyTorch 2.11 and Triton 3.6: `python3 record.py ../recorded`.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

# PyTorch's own launcher would go round the hook below.
os.environ.update(
    TRITON_DISABLE_LINE_INFO="1",
    TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER="0",
    TORCHINDUCTOR_COMPILE_THREADS="1",
)

import compiled
import handwritten
import numpy as np
import torch
from triton.backends.nvidia.driver import CudaLauncher
from triton.compiler import CompiledKernel

WORKLOADS = handwritten.WORKLOADS | {f"torch_{name}": run for name, run in compiled.WORKLOADS.items()}
# The emulator rounds approximate instructions correctly and never fuses, so floats get PyTorch's own
# test tolerances (`torch.testing.assert_close`), the widest first. Integers must be equal.
TOLERANCES = {
    "BF16": "abs: 1e-5, rel: 1.6e-2",
    "F16": "abs: 1e-5, rel: 1e-3",
    "F32": "abs: 1e-5, rel: 1.3e-6",
    "F64": "abs: 1e-7, rel: 1e-7",
}
LAUNCHER_ARGUMENTS = 9


def script_type(triton_type: str) -> str:
    name = triton_type.lstrip("*").replace("fp", "f").upper()
    return "U8" if name in ("I1", "U1") else name


def memory_of(tensor: torch.Tensor) -> torch.Tensor:
    whole = torch.empty(0, dtype=torch.uint8, device="cuda").set_(tensor.untyped_storage())
    return whole[tensor.storage_offset() * tensor.element_size() :]


@dataclass
class Data:
    """All the buffers of one launch, end to end."""

    content: bytearray = field(default_factory=bytearray)

    def add(self, memory: torch.Tensor, ty: str) -> str:
        start = len(self.content)
        self.content += memory.cpu().numpy().tobytes()
        return f"data.slice({start}..{len(self.content)}).view({ty})"


def is_overwritten(target: torch.Tensor, buffers: list[torch.Tensor], launch: Callable[[], None]) -> bool:
    """Whether the launch leaves the same in a buffer, whatever it held."""
    saved, results = [buffer.clone() for buffer in buffers], []
    for filler in (0x00, 0x7E):
        target.fill_(filler)
        launch()
        results.append(target.clone())
        for buffer, content in zip(buffers, saved, strict=True):
            buffer.copy_(content)
    return bool(torch.equal(*results))


def record(stem: Path, kernel: CompiledKernel, arguments: tuple[object, ...], launch: Callable[[], None]) -> str:
    named = zip(kernel.src.signature.items(), arguments[LAUNCHER_ARGUMENTS:], strict=True)
    params = [(name, script_type(ty), value) for (name, ty), value in named if ty != "constexpr"]
    buffers = {name: memory_of(value) for name, _, value in params if isinstance(value, torch.Tensor)}
    data, declared, given, written = Data(), [], [], {}
    for name, ty, value in [*params, ("global_scratch", "U64", 0), ("profile_scratch", "U64", 0)]:
        if not isinstance(value, torch.Tensor):
            declared.append(f'param("{name}", {ty});')
            given.append(f"{name}: {value}")
            continue
        role = "input"
        if "out" in name or "ws" in name:
            written[name] = ty
            # A lock or a flag that is filled with anything but 0 would be waited on for ever.
            is_flags = "lock" in name or "ws" in name
            role = "inout" if is_flags or not is_overwritten(buffers[name], [*buffers.values()], launch) else "output"
        declared.append(f'{role}("{name}", {ty}, {len(buffers[name]) // value.element_size()});')
        if role != "output":
            given.append(f"{name}: {data.add(buffers[name], ty)}")
    launch()
    expected = ", ".join(f"{name}: {data.add(buffers[name], ty)}" for name, ty in written.items())
    tolerance = next((text for ty, text in TOLERANCES.items() if ty in written.values()), "ulp: 0")
    stem.with_suffix(".ptx").write_text(kernel.asm["ptx"])
    np.save(stem.with_suffix(".npy"), np.frombuffer(data.content, np.uint8))
    return f"""test("{stem.name}", || {{
    let k = ptx("{stem.name}.ptx", "{kernel.name}", #{{ workgroup: {32 * kernel.metadata.num_warps} }}, || {{
        {" ".join(declared)}
    }});
    let data = load("{stem.name}.npy");
    let given = #{{ {", ".join(given)} }};
    let run = launch(k, given, #{{ grid: {list(arguments[:3])}, shared_bytes: {kernel.metadata.shared} }});
    check(run, #{{ expect: #{{ {expected} }}, {tolerance} }});
}});
"""


def run_workload(folder: Path, name: str) -> None:
    tests: list[str] = []
    kernels: dict[int, CompiledKernel] = {}
    load, call = CompiledKernel._init_handles, CudaLauncher.__call__

    def load_and_remember(kernel: CompiledKernel) -> None:
        load(kernel)
        kernels[id(kernel._run)] = kernel

    def call_and_record(launcher: CudaLauncher, *arguments: object) -> None:
        stem = folder / (f"{name}_{len(tests) + 1}" if tests else name)
        tests.append(record(stem, kernels[id(launcher)], arguments, lambda: call(launcher, *arguments)))

    CompiledKernel._init_handles = load_and_remember
    # The first call compiles and tunes.
    WORKLOADS[name]()
    CudaLauncher.__call__ = call_and_record
    torch.manual_seed(1)
    WORKLOADS[name]()
    if not tests:
        sys.exit(f"{name} launched no Triton kernel")
    (folder / f"{name}.rhai").write_text("\n".join(["// Written by ../record/record.py.", *tests]))


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    spawn = multiprocessing.get_context("spawn")
    processes = [spawn.Process(target=run_workload, args=(folder, name)) for name in WORKLOADS]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    sys.exit(any(process.exitcode for process in processes))


if __name__ == "__main__":
    main()
