"""Calls a user's function with NumPy arrays, and gives back what it returns."""

import base64
import sys
from collections.abc import Mapping
from typing import Any

from vyre_script_server import Json, Loader, Mistake, serve

RETURN = "return an array, a PyTorch tensor, a number, or a dict or a list of those"


def decode(value: Json) -> object:
    ((kind, content),) = value.items()
    if kind == "tensor":
        import numpy

        # A copy, so that the function may change it.
        lanes = numpy.frombuffer(bytearray(base64.b64decode(content["bytes"])), content["dtype"])
        return lanes.reshape(content["shape"])
    if kind == "list":
        return [decode(item) for item in content]
    if kind == "map":
        return {name: decode(item) for name, item in content.items()}
    return float(content) if kind == "float" else content


def encode(value: Any) -> Json:  # noqa: ANN401
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and isinstance(value, torch.Tensor):
        if value.ndim == 0:
            return encode(value.item())
        lanes = value.detach().cpu().contiguous().flatten().clone().view(torch.uint8).numpy()
        return tensor(str(value.dtype).removeprefix("torch."), value.shape, lanes.tobytes())
    if numpy and isinstance(value, numpy.ma.MaskedArray):
        raise Mistake("the function returned a masked array", "fill it with `.filled(…)`")
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        if value.ndim == 0 and not isinstance(number := value.item(), numpy.generic):
            return encode(number)
        lanes = value if value.dtype.isnative else value.astype(value.dtype.newbyteorder())
        return tensor(lanes.dtype.name, lanes.shape, lanes.tobytes())
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        items = value.items() if isinstance(value, Mapping) else value._asdict().items()
        return {"map": {str(name): encode(item) for name, item in items}}
    if isinstance(value, (list, tuple)):
        return {"list": [encode(item) for item in value]}
    if isinstance(value, float):
        return {"float": repr(value)}
    if isinstance(value, (bool, str)) or isinstance(value, int) and -(1 << 63) <= value < 1 << 63:
        return {"plain": value}
    raise Mistake(f"a script has no value for the {type(value).__name__} that the function returned", RETURN)


def tensor(dtype: str, shape: tuple[int, ...], data: bytes) -> Json:
    return {"tensor": {"dtype": dtype, "shape": list(shape), "bytes": base64.b64encode(data).decode()}}


def answer(request: Json, loader: Loader) -> object:
    module = loader.load(request["path"])
    function: Any = module
    for part in request["name"].split("."):
        function = getattr(function, part, None)
    if not callable(function):
        own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        fix = f"use one of: {', '.join(own)}" if own else "define it there"
        raise Mistake(f"the file has no function `{request['name']}`", fix)
    arguments = {name: decode(value) for name, value in request["arguments"].items()}
    with loader.noting_files():
        return encode(function(**arguments))


if __name__ == "__main__":
    serve(answer)
