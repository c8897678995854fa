#!/usr/bin/env python3
"""A back end that compiles a few u32 operations to PTX."""
import json
import sys
from typing import Any

Json = dict[str, Any]
BINARY = {"add": "add.u32", "sub": "sub.u32", "mul": "mul.lo.u32", "and": "and.b32", "or": "or.b32", "xor": "xor.b32"}
OPERATIONS: Json = {op: ["u32"] for op in [*BINARY, "gid", "lid", "copy", "load", "store", "lt"]} | {"if": []}


def register(operand: Json) -> str:
    return str(operand["bits"]) if "bits" in operand else f"%{operand['type']}_{operand['value']}"


def block(statements: list[Json], label: str) -> str:
    return "".join(statement(it, f"{label}_{place}") + "\n" for place, it in enumerate(statements))


def statement(it: Json, label: str) -> str:
    op, args, result = it["op"], [register(arg) for arg in it["args"]], it.get("result")
    types = {value["type"] for value in it["args"] + ([result] if result and op != "lt" else [])}
    if op not in OPERATIONS or "array" in it or (op != "if" and types != {"u32"}):
        raise NotImplementedError(f"`{op}` on {' and '.join(sorted(types))}" if types else f"`{op}`")
    if op == "if":
        then, otherwise = (block(arm, f"{label}{letter}") for arm, letter in zip(it["blocks"], "te"))
        test = f"mov.pred %go, {args[0]}; @!%go bra {label}_else;"
        return f"{test}\n{then}bra {label}_end;\n{label}_else:\n{otherwise}{label}_end:"
    to = register(result) if result else ""
    if op in ("load", "store"):
        address = f"ld.param.u64 %at, [p{it['param']}]; mad.wide.u32 %at, {args[0]}, 4, %at;"
        return f"{address} ld.u32 {to}, [%at];" if op == "load" else f"{address} st.u32 [%at], {args[1]};"
    if op == "lid":
        return f"mov.u32 {to}, %tid.{'xyz'[it['axis']]};"
    if op == "gid":
        axis = "xyz"[it["axis"]]
        position = f"mov.u32 %a, %ctaid.{axis}; mov.u32 %b, %ntid.{axis}; mov.u32 %c, %tid.{axis};"
        return f"{position} mad.lo.u32 {to}, %a, %b, %c;"
    return f"{(BINARY | {'copy': 'mov.u32', 'lt': 'setp.lt.u32'})[op]} {to}, {', '.join(args)};"


def answer(request: Json) -> Json:
    if "hello" in request:
        return {"hello": {"protocol": 1, "name": "toy", "paths": ["ptx"], "operations": OPERATIONS}}
    launch = request["compile"]["launch"]
    if any(param["role"] == "scalar" for param in launch["params"]):
        raise NotImplementedError("`param`")
    params = ", ".join(f".param .u64 p{index}" for index in range(len(launch["params"])))
    registers = ".reg .u32 %u32_<999>, %a, %b, %c; .reg .pred %bool_<999>, %go; .reg .u64 %at;"
    body = block(launch["program"]["scripted"]["body"], "L")
    text = f".version 7.0\n.target sm_70\n.address_size 64\n.entry toy({params}) {{\n{registers}\n{body}ret; }}"
    return {"ptx": {"text": text, "entry": "toy", "args": [{"param": index} for index in range(len(launch["params"]))]}}


for line in sys.stdin:
    try:
        print(json.dumps(answer(json.loads(line))), flush=True)
    except NotImplementedError as lacking:
        print(json.dumps({"lacks": str(lacking)}), flush=True)
