"""What every worker shares: it imports the user's files, and answers requests about them.

Each request is a line of JSON on the socket that is standard input, and so is each answer. Installed packages stay
imported from one request to the next, and the user's own modules are imported again when one of their files has changed.
"""

import ast
import contextlib
import hashlib
import importlib
import importlib.util
import inspect
import itertools
import json
import linecache
import os
import socket
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

Json = dict[str, Any]
# Chooses which of a file's statements are run.
Choice = Callable[[list[ast.stmt]], list[ast.stmt]]
# The standard library, and each package that `pip install --target` has put on the search path.
INSTALLED = tuple(
    {sysconfig.get_path("stdlib")}
    | {
        os.path.join(os.path.abspath(folder), line.split("/")[0], "")
        for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep)
        for record in Path(folder).glob("*.dist-info/RECORD")
        for line in record.read_text("utf-8").splitlines()
    }
)


class Mistake(Exception):
    """The script asked for something that makes no sense."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


def is_installed(path: str) -> bool:
    return path.startswith(INSTALLED) or bool({"site-packages", "dist-packages"} & set(Path(path).parts))


def digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if os.path.isfile(path) else ""


class Loader:
    """Keeps one of the user's files imported, and knows which files that has read."""

    def __init__(self) -> None:
        self.path = ""
        self.settings: tuple[int, Choice | None] = (0, None)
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

    def load(self, path: str, architecture: int = 0, choose: Choice | None = None) -> ModuleType:
        is_same = (path, (architecture, choose)) == (self.path, self.settings)
        if self.module and is_same and all(digest(file) == known for file, known in self.digests.items()):
            return self.module
        # Triton itself may be a checkout, and cannot be imported twice.
        for name in self.own_modules():
            if name.split(".")[0] not in ("triton", "torch"):
                del sys.modules[name]
        importlib.invalidate_caches()
        linecache.clearcache()
        self.path, self.settings, self.module, self.digests = path, (architecture, choose), None, {path: digest(path)}

        # A file in a package is imported as a part of it, so that its own imports work.
        folder, parts = Path(path).parent, [Path(path).stem]
        while (folder / "__init__.py").exists() and folder != folder.parent:
            folder, parts = folder.parent, [folder.name, *parts]
        sys.path[:] = [str(folder), *self.search_path, str(Path(path).parent)]
        with self.noting_files():
            self.module = import_file(path, ".".join(part for part in parts if part != "__init__"), choose)
        return self.module

    @contextlib.contextmanager
    def noting_files(self) -> Iterator[None]:
        self.is_reading, count = True, len(sys.modules)
        try:
            yield
        finally:
            self.is_reading = False
            # Looking through every module takes far longer than most calls do.
            for file in self.own_modules().values() if len(sys.modules) != count else ():
                self.note(file)


def import_from_package(name: str) -> ModuleType:
    """Goes on past an `__init__.py` that fails: those often need a GPU or a built extension, and the file not."""
    failures: dict[str | None, Exception] = {}
    for package in itertools.accumulate(name.split(".")[:-1], lambda outer, inner: f"{outer}.{inner}"):
        spec = None if package in sys.modules else importlib.util.find_spec(package)
        if spec and spec.loader:
            module = sys.modules[package] = importlib.util.module_from_spec(spec)
            if outer := package.rpartition(".")[0]:
                setattr(sys.modules[outer], package.rpartition(".")[2], module)
            try:
                spec.loader.exec_module(module)
            except Exception as error:  # noqa: BLE001 - the user's module may raise anything
                failures[package] = error
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise failures.get(error.name, error) from None


def import_file(path: str, name: str, choose: Choice | None) -> ModuleType:
    if "." in name or path.endswith("__init__.py"):
        module = import_from_package(name)
        if module.__file__ and os.path.samefile(module.__file__, path):
            return module
    # Another module may have the name, as with a file named `math.py`.
    name = name if name not in sys.modules else f"{name.replace('.', '_')}_under_test"
    spec = importlib.util.spec_from_file_location(name, path)
    if not spec or not spec.loader:
        raise Mistake(f"{path} is not a Python file", "name a file that ends in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if choose:
        tree = ast.parse(Path(path).read_bytes(), path)
        exec(compile(ast.Module(choose(tree.body), []), path, "exec"), vars(module))  # noqa: S102
    else:
        spec.loader.exec_module(module)
    return module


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


def serve(answer: Callable[[Json, Loader], object]) -> None:
    # The user's code must not read the requests as its input.
    stream = socket.socket(fileno=os.dup(0)).makefile("rw", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # A project's own `triton` or `numpy` folder must not hide the package.
    sys.path[:] = [*filter(None, sys.path), os.getcwd()]
    loader = Loader()
    for line in stream:
        try:
            outcome = {"Ok": answer(json.loads(line), loader)}
        except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's module may raise anything
            outcome = {"Err": explain(error, loader)}
        sys.stdout.flush()
        print(json.dumps({"outcome": outcome, "files": list(loader.digests)}), file=stream, flush=True)
