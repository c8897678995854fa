"""Compiles Triton kernels for a named architecture, with no GPU.

Each request is a line of JSON on the socket that is standard input, and so is each answer. Triton's own launcher
specializes the arguments: only the driver is a stand-in. Installed packages stay imported from one request to the
next, and the user's own modules are imported again when one of their files has changed.
"""

import ast
import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import linecache
import os
import socket
import sys
import sysconfig
import traceback
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

Json = dict[str, Any]
STANDARD_LIBRARY = sysconfig.get_path("stdlib")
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


class Mistake(Exception):
    """The script asked for something that makes no sense."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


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


def is_installed(path: str) -> bool:
    return path.startswith(STANDARD_LIBRARY) or bool({"site-packages", "dist-packages"} & set(Path(path).parts))


def digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if os.path.isfile(path) else ""


class Loader:
    """Keeps one of the user's files imported, and knows which files that has read."""

    def __init__(self) -> None:
        self.path = ""
        self.architecture = 0
        self.module: ModuleType | None = None
        self.digests: dict[str, str] = {}
        self.search_path = list(sys.path)
        self.is_reading = False
        sys.addaudithook(self.audit)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Notes the files that a module opens as it is imported, such as a table of configurations."""
        if self.is_reading and event == "open" and isinstance(arguments[0], str) and arguments[1] == "r":
            path = os.path.abspath(arguments[0])
            if not is_installed(path) and not path.startswith(("/proc", "/sys", "/dev", "/etc")):
                self.is_reading = False
                self.note(importlib.util.source_from_cache(path) if path.endswith(".pyc") else path)
                self.is_reading = True

    def note(self, path: str) -> None:
        if path not in self.digests:
            self.digests[path] = digest(path)

    def own_modules(self) -> dict[str, str]:
        modules = sys.modules.copy().items()
        files = {name: vars(module).get("__file__") for name, module in modules if inspect.ismodule(module)}
        return {
            name: file
            for name, file in files.items()
            if isinstance(file, str) and os.path.isabs(file) and (file == self.path or not is_installed(file))
        }

    def load(self, path: str, architecture: int) -> ModuleType:
        is_same = (path, architecture) == (self.path, self.architecture)
        if self.module and is_same and all(digest(file) == known for file, known in self.digests.items()):
            return self.module
        # Triton itself may be a checkout, and cannot be imported twice.
        for name in self.own_modules():
            if name.split(".")[0] not in ("triton", "torch"):
                del sys.modules[name]
        importlib.invalidate_caches()
        linecache.clearcache()
        self.path, self.architecture, self.module, self.digests = path, architecture, None, {path: digest(path)}

        # A file in a package is imported as a part of it, so that its own imports work.
        folder, parts = Path(path).parent, [Path(path).stem]
        while (folder / "__init__.py").exists() and folder != folder.parent:
            folder, parts = folder.parent, [folder.name, *parts]
        sys.path[:] = [str(folder), *self.search_path, str(Path(path).parent)]
        self.is_reading = True
        try:
            self.module = import_file(path, ".".join(part for part in parts if part != "__init__"))
        finally:
            self.is_reading = False
            for file in self.own_modules().values():
                self.note(file)
        return self.module


def import_file(path: str, name: str) -> ModuleType:
    if "." in name or path.endswith("__init__.py"):
        module = importlib.import_module(name)
        if module.__file__ and os.path.samefile(module.__file__, path):
            return module
    # Another module may have the name, as with a file named `math.py`.
    name = name if name not in sys.modules else f"{name.replace('.', '_')}_under_test"
    spec = importlib.util.spec_from_file_location(name, path)
    if not spec or not spec.loader:
        raise Mistake(f"{path} is not a Python file", "name a file that ends in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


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
    dtype = getattr(tl, "int1" if value["dtype"] == "bool" else value["dtype"])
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
        return {"dtype": "bool" if value.is_bool() else value.codegen_name()}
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


def compile_kernel(stack: list[Any], request: Json, fingerprint: str) -> Json:
    function = stack[-1]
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
    for param in function.params:
        kind = signature.get(param.name, signature.get(param.num, "constexpr"))
        if kind != "constexpr" and not {param.name, param.num} & constants:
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


def explain(error: BaseException, loader: Loader) -> Json:
    """The error, at the innermost line that is the user's."""
    place: tuple[str, int] | None = None
    causes: list[Any] = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    message = ""
    for cause in causes:
        frames = [frame for frame in traceback.extract_tb(cause.__traceback__) if frame.filename in loader.digests]
        place = (frames[-1].filename, frames[-1].lineno or 0) if frames else place
        if isinstance(cause, SyntaxError) and cause.filename:
            place = cause.filename, cause.lineno or 0
        elif getattr(cause, "src", None) and hasattr(getattr(cause, "node", None), "lineno"):
            place = locate(cause.src, cause.node.lineno, loader) or place
        if hasattr(cause, "error_message"):
            message = cause.error_message or message or type(cause).__name__
        else:
            message = str(cause) if isinstance(cause, Mistake) else f"{type(cause).__name__}: {cause}"
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    return {"message": message, "fix": getattr(error, "fix", None), "missing": missing, "place": place}


def locate(source: str, line: int, loader: Loader) -> tuple[str, int] | None:
    """Triton counts an error's line from the `def` of the function that it quotes."""
    wanted = [text.strip() for text in source.splitlines()]
    for path in loader.digests:
        lines = [text.strip() for text in linecache.getlines(path)] if path.endswith(".py") else []
        for start in range(len(lines)):
            if lines[start] == wanted[0] and lines[start : start + len(wanted)] == wanted:
                return path, start + line
    return None


def answer(request: Json, loader: Loader, driver: OfflineDriver) -> object:
    import triton

    driver.architecture = request["architecture"]
    triton.runtime.driver.set_active(driver)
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


def serve() -> None:
    # These would leave no PTX, or none with lines.
    for name in ("TRITON_INTERPRET", "TRITON_DISABLE_LINE_INFO"):
        os.environ.pop(name, None)
    # The user's code must not read the requests as its input.
    stream = socket.socket(fileno=os.dup(0)).makefile("rw", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # A project's own `triton` folder must not hide the package.
    sys.path.remove("")
    sys.path.append(os.getcwd())
    loader, driver = Loader(), OfflineDriver()
    sys.meta_path.insert(0, TorchHook(driver))
    for line in stream:
        try:
            outcome = {"Ok": answer(json.loads(line), loader, driver)}
        except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's module may raise anything
            outcome = {"Err": explain(error, loader)}
        print(json.dumps({"outcome": outcome, "files": list(loader.digests)}), file=stream, flush=True)


if __name__ == "__main__":
    serve()
