"""Compiles Triton kernels for a named architecture, with no GPU.

Triton's own launcher specializes the arguments: only the driver is a stand-in.
"""

import ast
import dis
import hashlib
import importlib
import importlib.machinery
import math
import os
import re
import sys
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from vyre_script_server import Json, Loader, Mistake, serve

TAKES_POINTER = ("load", "store", "atomic_", "make_block_ptr", "make_tensor_desc")
# A GPU of each architecture: its name, its multiprocessors, and the KiB of shared memory that a workgroup can have.
GPUS = {
    70: ("Tesla V100", 80, 96),
    75: ("Tesla T4", 40, 64),
    80: ("NVIDIA A100", 108, 163),
    86: ("NVIDIA A10", 72, 99),
    89: ("NVIDIA L4", 58, 99),
    90: ("NVIDIA H100", 132, 227),
}

# The types that Triton names otherwise than PyTorch does.
TRITON_NAMES = {"bool": "int1", "float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5"}


class OfflineDriver:
    """As much of a driver as importing and compiling a kernel asks for. Each architecture is a device of its own."""

    def __init__(self) -> None:
        self.architecture = 90
        self.utils = SimpleNamespace(get_device_properties=lambda _device: vars(self.properties()))

    def properties(self) -> SimpleNamespace:
        """Under both Triton's names and PyTorch's."""
        name, processors, kibibytes = GPUS[min(GPUS, key=lambda known: abs(known - self.architecture))]
        return SimpleNamespace(
            name=name,
            major=self.architecture // 10,
            minor=self.architecture % 10,
            total_memory=16 << 30,
            **dict.fromkeys(("multiprocessor_count", "multi_processor_count"), processors),
            **dict.fromkeys(("max_shared_mem", "shared_memory_per_block_optin"), kibibytes << 10),
            **dict.fromkeys(("max_num_regs", "regs_per_multiprocessor"), 65536),
            **dict.fromkeys(("warpSize", "warp_size"), 32),
        )

    def get_current_target(self) -> object:
        from triton.backends.compiler import GPUTarget

        return GPUTarget("cuda", self.architecture, 32)

    def get_current_device(self) -> int:
        return self.architecture

    def get_current_stream(self, _device: object = None) -> int:
        return 0

    def get_benchmarker(self) -> object:
        return None

    def get_device_interface(self) -> object:
        return importlib.import_module("torch").cuda

    def get_active_torch_device(self) -> object:
        return importlib.import_module("torch").device("cuda", 0)


class TorchHook:
    """Makes PyTorch describe the driver's GPU, which modules ask it about as they are imported.

    Importing PyTorch takes seconds, so this waits on `sys.meta_path` until the user's module does it.
    """

    def __init__(self, driver: OfflineDriver) -> None:
        self.driver = driver

    def find_spec(self, name: str, path: Any, _target: object = None) -> Any:  # noqa: ANN401
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == "torch.cuda" else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                self.patch(module)

            spec.loader.exec_module = execute_and_patch
        return spec

    def patch(self, cuda: ModuleType) -> None:
        # PyTorch takes a device's name and capability from its properties.
        vars(cuda).update(get_device_properties=lambda device=None: self.driver.properties(), current_device=lambda: 0)


class Pointer:
    """Stands for a tensor where the kernel's module does not use PyTorch."""

    def __init__(self, dtype: object, length: int) -> None:
        self.dtype, self.shape = dtype, (length,)

    def numel(self) -> int:
        return self.shape[0]

    def data_ptr(self) -> int:
        # Every buffer is aligned as the driver aligns it.
        return 0


def globals_used(code: CodeType, opcodes: tuple[str, ...]) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname in opcodes}
    return own.union(*(globals_used(inner, opcodes) for inner in code.co_consts if isinstance(inner, CodeType)))


def without_host_code(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Leaves out what follows the first kernel and serves none, such as a tutorial's launches and benchmarks."""

    def is_kernel(statement: ast.stmt) -> bool:
        names = (getattr(node, "attr", getattr(node, "id", "")) for node in ast.walk(statement))
        return not {"jit", "autotune", "heuristics"}.isdisjoint(names)

    codes = [compile(ast.Module([statement], []), "", "exec") for statement in statements]
    reads = [globals_used(code, ("LOAD_NAME", "LOAD_GLOBAL")) for code in codes]
    binds = [{step.argval for step in dis.get_instructions(code) if step.opname == "STORE_NAME"} for code in codes]
    binds = [names | globals_used(code, ("STORE_GLOBAL",)) for names, code in zip(binds, codes)]
    assignments = (names for it, names in zip(statements, binds) if isinstance(it, (ast.Assign, ast.AnnAssign)))
    variables = set().union(*assignments)
    for statement, names in zip(statements, binds):
        for node in () if isinstance(statement, (ast.FunctionDef, ast.ClassDef)) else ast.walk(statement):
            # As in `kernel.configs = …` and `CONFIGS.append(…)`.
            if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.value, ast.Name):
                is_changed = isinstance(node.ctx, ast.Store) or node.value.id in variables
                names.update([node.value.id] if is_changed else [])

    kept = {index for index, statement in enumerate(statements) if is_kernel(statement)}
    first = min(kept, default=len(statements))
    while True:
        needed = set().union(*(reads[index] | binds[index] for index in kept))
        if not (further := {index for index, names in enumerate(binds) if names & needed} - kept):
            break
        kept |= further
    is_import = [isinstance(statement, (ast.Import, ast.ImportFrom)) for statement in statements]
    return [it for index, it in enumerate(statements) if index < first or index in kept or is_import[index]]


def layers(kernel: object) -> list[Any]:
    """The kernel's decorators from the outside in, and last the jitted function. Empty for what is no kernel."""
    from triton.runtime.jit import JITFunction, KernelInterface

    found: list[Any] = []
    while isinstance(kernel, KernelInterface):
        found.append(kernel)
        if isinstance(kernel, JITFunction):
            return found
        kernel = getattr(kernel, "fn", None)
    return []


def to_python(value: Any) -> Any:  # noqa: ANN401
    import triton.language as tl

    if isinstance(value, list):
        return tuple(to_python(item) for item in value)
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    dtype = getattr(tl, TRITON_NAMES.get(value["dtype"]) or value["dtype"])
    if "block" in value:
        from triton.tools.tensor_descriptor import TensorDescriptor

        base = to_python({"dtype": value["dtype"], "length": math.prod(value["shape"])})
        descriptor = TensorDescriptor(base, value["shape"], value["strides"], value["block"])
        descriptor.padding = "nan" if value["fills_nan"] else "zero"
        return descriptor
    if "length" not in value:
        return dtype
    torch = sys.modules.get("torch")
    if torch and hasattr(torch, value["dtype"]):
        # A heuristic may ask it anything but its data.
        return torch.empty(value["length"], dtype=getattr(torch, value["dtype"]), device="meta")
    return Pointer(dtype, value["length"])


def to_json(value: Any) -> Any:  # noqa: ANN401
    import triton.language as tl

    if isinstance(value, tl.constexpr):
        return to_json(value.value)
    if isinstance(value, tl.dtype):
        renamed = (name for name, own in TRITON_NAMES.items() if getattr(tl, own) == value)
        return {"dtype": next(renamed, value.codegen_name())}
    if isinstance(value, float):
        return {"float": repr(value)}
    if isinstance(value, (list, tuple)):
        return [to_json(item) for item in value]
    if value is None or isinstance(value, (bool, int, str)):
        return value
    raise Mistake(f"a script has no value for {value!r}", "give the options by hand, without that constant")


def configurations(stack: list[Any]) -> list[Json]:
    def options(config: Any) -> Json:  # noqa: ANN401
        numbers = {name: getattr(config, name, None) for name in ("num_warps", "num_stages", "num_ctas", "maxnreg")}
        return {"constants": {name: to_json(value) for name, value in config.kwargs.items()}, **numbers}

    return [options(config) for layer in stack for config in getattr(layer, "configs", [])]


def usages(function: Any, callers: tuple[object, ...] = ()) -> dict[str, str]:  # noqa: ANN401
    """Guesses what each name is, from where it stands here or in a callee: an address begins with its pointer."""

    def first_name(node: ast.AST) -> str:
        while isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Subscript)):
            node = next(ast.iter_child_nodes(node)) if not isinstance(node, ast.UnaryOp) else node.operand
        return node.id if isinstance(node, ast.Name) else ""

    found: dict[str, str] = {}
    tree = function.parse()
    for node in ast.walk(tree):
        if isinstance(node, (ast.If, ast.IfExp)):
            tests = node.test.values if isinstance(node.test, ast.BoolOp) else [node.test]
            found.update({first_name(test): "flag" for test in tests if isinstance(test, (ast.Name, ast.UnaryOp))})
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            operands = node.args + [word.value for word in node.keywords if word.arg in ("base", "pointer")]
            if operands and node.func.attr.startswith(TAKES_POINTER):
                found[first_name(operands[0])] = "pointer"
            elif operands and node.func.attr == "to":
                found[first_name(operands[0])] = "dtype"
        elif isinstance(node, ast.Call):
            for callee in layers(function.fn.__globals__.get(first_name(node.func)))[-1:]:
                theirs = {} if callee in callers else usages(callee, (*callers, function))
                given = [*zip(callee.arg_names, node.args), *((word.arg, word.value) for word in node.keywords)]
                found.update({first_name(value): theirs[name] for name, value in given if name in theirs})
    for node in reversed(list(ast.walk(tree))):
        if isinstance(node, ast.Assign) and found.get(first_name(node.targets[0])) == "pointer":
            found[first_name(node.value)] = "pointer"
    return found


def describe(stack: list[Any]) -> Json:
    computed = {name for layer in stack[:-1] for name in getattr(layer, "values", {})}
    tuned = {name for layer in stack for config in getattr(layer, "configs", []) for name in config.kwargs}
    usage = usages(stack[-1])
    params = [
        {
            "name": param.name,
            "is_constexpr": param.is_constexpr,
            "is_const": param.is_const,
            "is_optional": param.has_default or param.name in computed,
            "is_tuned": param.name in tuned,
            "usage": usage.get(param.name, "pointer" if param.name.lower().endswith(("ptr", "pointer")) else "number"),
        }
        for param in stack[-1].params
    ]
    return {"params": params}


def descriptor_arguments(name: str, descriptor: Any, copy: Json | None) -> list[Json]:  # noqa: ANN401
    """What Triton passes for a tensor descriptor. For a GPU without TMA there is no `copy`, and it passes more."""

    def numbers(field: str, kind: str, values: list[int]) -> list[Json]:
        return [{"name": f"{name}.{field}[{axis}]", "kind": kind, "value": it} for axis, it in enumerate(values)]

    last = numbers("shape", "i32", descriptor.shape) + numbers("strides", "i64", descriptor.strides)
    first: Json = {"name": name, "kind": "tensordesc", "value": None}
    if copy:
        swizzle = (0, 32, 64, 128)[copy["swizzle"]]
        return [{**first, "copy": {"extents": list(copy["block_size"]), "swizzle": swizzle}}, *last]
    layout = numbers("layout", "i64", [*descriptor.shape, *descriptor.strides])
    flags = numbers("fills_nan", "i1", [descriptor.padding == "nan"])
    if hasattr(descriptor, "round_f32_to_tf32"):
        flags += numbers("rounds_to_tf32", "i1", [descriptor.round_f32_to_tf32])
    return [first, *layout, *flags, *last]


def compile_kernel(stack: list[Any], request: Json, fingerprint: str) -> Json:
    function = stack[-1]
    has_descriptor = any(isinstance(value, dict) and "block" in value for value in request["values"].values())
    if has_descriptor and type(function).__name__ == "GluonJITFunction":
        raise Mistake("a `tensor_map` for a Gluon kernel is not supported", "save its PTX, and launch that with `ptx`")
    values = {name: to_python(value) for name, value in request["values"].items()}
    defaults = {param.name: param.default for param in function.params if param.has_default}
    values.update(request["options"])
    for layer in stack[:-1]:
        for name, heuristic in getattr(layer, "values", {}).items():
            if name not in request["values"] and name not in request["options"]:
                values[name] = heuristic({**defaults, **values})
    # Triton's cache knows neither the files' paths, which the PTX holds, nor all that a module can pass to a kernel.
    if not function.cache_key.endswith(fingerprint):
        function.hash = function.cache_key + fingerprint
    kernel = function.run(grid=(1,), warmup=True, **values)

    signature, metadata = kernel.src.signature, kernel.metadata
    constants = {key[0] if isinstance(key, tuple) else key for key in kernel.src.constants}
    arguments = []
    copies = iter(getattr(metadata, "tensordesc_meta", None) or [])
    for param in function.params:
        kind = signature.get(param.name, signature.get(param.num, "constexpr"))
        if str(kind).startswith("tensordesc"):
            arguments += descriptor_arguments(param.name, values[param.name], next(copies, None))
        elif kind != "constexpr" and not {param.name, param.num} & constants:
            value = None if str(kind).startswith("*") else to_json({**defaults, **values}[param.name])
            arguments.append({"name": param.name, "kind": str(kind), "value": value})
    return {
        "ptx": kernel.asm["ptx"],
        "entry": metadata.name,
        "arguments": arguments,
        "shared_bytes": metadata.shared,
        "threads": 32 * metadata.num_warps,
        "ctas": metadata.num_ctas,
        "scratch_bytes": getattr(metadata, "global_scratch_size", 0),
        "is_cooperative": getattr(metadata, "launch_cooperative_grid", False),
        "library": os.path.realpath(sys.modules["triton"].__path__[0]),
    }


def answer(request: Json, loader: Loader, driver: OfflineDriver) -> object:
    import triton

    driver.architecture = request["architecture"]
    triton.runtime.driver.set_active(driver)
    module = loader.load(request["path"], driver.architecture, without_host_code)
    # The host code may be what makes the kernel.
    outermost = (request.get("name") or "").split(".")[0]
    if not hasattr(module, outermost) and outermost.encode() in re.findall(rb"\w+", Path(request["path"]).read_bytes()):
        module = loader.load(request["path"], driver.architecture)
    if request["task"] == "list":
        stacks = {name: layers(value) for name, value in vars(module).items()}
        return [name for name, stack in stacks.items() if stack and stack[-1].fn.__module__ == module.__name__]
    kernel: object = module
    for part in request["name"].split("."):
        kernel = getattr(kernel, part, None)
    stack = layers(kernel)
    if not stack:
        return None
    if request["task"] == "compile":
        return compile_kernel(stack, request, hashlib.sha256(repr(loader.digests).encode()).hexdigest())
    return describe(stack) if request["task"] == "describe" else configurations(stack)


def main() -> None:
    # These would leave no PTX, or none with lines.
    for name in ("TRITON_INTERPRET", "TRITON_DISABLE_LINE_INFO"):
        os.environ.pop(name, None)
    driver = OfflineDriver()
    sys.meta_path.insert(0, TorchHook(driver))
    serve(lambda request, loader: answer(request, loader, driver))


if __name__ == "__main__":
    main()
