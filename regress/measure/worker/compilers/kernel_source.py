"""Read kernels off generated source.

Inductor can log its `kernel_metadata` table itself, but doing so crashes the compile on torch 2.13, and a cache hit
logs nothing. The columns here follow its definitions: loads, stores and loops are counts in the source.
"""

from __future__ import annotations

import ast
import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

Kernel = dict[str, Any]

_DEFINITION = re.compile(
    r"^(?P<notes>(?:#.*\n)*)(?P<name>\w+) = async_compile\.(?P<kind>\w+)\(.*?(?P<quote>'''|\"\"\")"
    r"(?P<source>(?s:.*?))(?P=quote)",
    re.MULTILINE,
)
_LIBRARY_CALL = re.compile(r"^ +(?:\w+ = )?(extern_kernels\.\w+|(?:torch\.ops|aten)\.[\w.]+)\(", re.MULTILINE)
_NO_WORK = re.compile(r"\.(?:view|reshape|alias|detach|as_strided|sym_\w+|_assert\w+)\b|^torch\.ops\.inductor\.")
_TRIPLE = r"(\([\d, ]*\)), (\([\d, ]*\))"
_BUFFER = re.compile(rf"assert_size_stride\((\w+), {_TRIPLE}|(\w+) = empty_strided\w*\({_TRIPLE}")
_VIEW = re.compile(rf"(\w+) = reinterpret_tensor\(\w+, {_TRIPLE}")
_ALIAS = re.compile(r"^ +(\w+) = (\w+)(?:;|$| +#)", re.MULTILINE)


def of_wrapper(source: str) -> list[Kernel]:
    """The kernels that one of Inductor's output modules defines, and its calls into libraries."""
    calls = _DEFINITION.sub("", source)
    buffers = _buffers(calls)
    found = [_read_definition(match, calls, buffers) for match in _DEFINITION.finditer(source)]
    names = [name.removeprefix("torch.ops.") for name in _LIBRARY_CALL.findall(calls) if not _NO_WORK.search(name)]
    return found + [_kernel(name, name, [], {"kernel_category": "library"}) for name in names]


def of_triton(source: str, path: str = "") -> list[Kernel]:
    """The `@triton.jit` functions of a module, less those that only serve another."""
    functions = _jit_functions(source)
    return [
        _kernel(name, body.replace(name, ""), [], {"kernel_path": path, **_columns(body, "")})
        for name, body in functions.items()
        if not any(f"{name}(" in other for other in functions.values() if other is not body)
    ]


def _read_definition(match: re.Match[str], calls: str, buffers: Mapping[str, int]) -> Kernel:
    name, source = match["name"], match["source"]
    ops = re.findall(r"\w+\.(\w+)", _first(r"Original ATen: \[(.*)\]", match["notes"]))
    functions = _jit_functions(source) if match["kind"] == "triton" else {}
    if not functions:
        code = re.sub(r"(?m)^#include.*\n", "", source).replace(name, "")
        columns = {"line_of_code": len(code.strip().splitlines()), "num_for_loop": len(re.findall(r"\bfor ?\(", code))}
        return _kernel(name, code, ops, {"kernel_category": match["kind"].removesuffix("_pybinding"), **columns})
    own = name if name in functions else list(functions)[-1]
    body, types = functions[own], _first(r"'signature': \{(.*?)\}", source)
    gigabytes = float(_first(r"'kernel_num_gb': ([\d.e+-]+)", source) or _bytes(name, types, calls, buffers) / 1e9)
    table = {
        "kernel_path": "/".join(_first(r"# kernel path: (.*)", match["notes"]).split("/")[-2:]),
        **_columns(body, source),
        "kernel_args_num_gb": f"{gigabytes:.6f}" if gigabytes else "",
    }
    return _kernel(name, f"{body.replace(own, '')}{types}{table['size_hints']}", ops, table)


def _kernel(name: str, content: str, ops: list[str], columns: Mapping[str, object]) -> Kernel:
    # Helion's comments quote the user's lines, with their numbers.
    code = re.sub(r"(?m)^\s*# .*\n", "", content)
    return {
        "name": name,
        "fingerprint": hashlib.sha256(code.encode()).hexdigest()[:16],
        "ops": list(dict.fromkeys(ops)),
        "columns": {column: str(value) for column, value in columns.items()},
    }


def _jit_functions(source: str) -> dict[str, str]:
    return {
        node.name: ast.get_source_segment(source, node) or ""
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef) and any("jit" in ast.unparse(each) for each in node.decorator_list)
    }


def _columns(body: str, module: str) -> dict[str, object]:
    code = re.sub(r"(?m)^\s*#.*\n", "", body)
    category = _first(r"@triton_heuristics\.(\w+)", module) or "triton"
    hints = re.findall(r"\b\d+\b", _first(r"size_hints=([\[{].*?[\]}])", module))
    definition = ast.parse(code).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return {
        "kernel_category": category,
        "size_hints": f"[{', '.join(hints)}]" if hints else "",
        "reduction_hint": _first(r"reduction_hint=ReductionHint\.(\w+)", module) if "reduction" in category else "",
        "line_of_code": len(code.splitlines()),
        "num_load": code.count("tl.load"),
        "num_store": code.count("tl.store"),
        "num_for_loop": code.count("for "),
        "num_atomic_add": code.count("tl.atomic_add"),
        "num_args": len(definition.args.args),
        "xnumel": _first(r"\bxnumel = (\d+)", code),
        "ynumel": _first(r"\bynumel = (\d+)", code),
        "rnumel": math.prod(map(int, sizes)) if (sizes := re.findall(r"\br(?:\d_)?numel = (\d+)", code)) else "",
        "kernel_args_num_gb": "",
    }


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""


def _buffers(calls: str) -> dict[str, int]:
    """The elements of each buffer whose shape is a literal."""
    shapes = [[part for part in parts if part] for parts in (*_BUFFER.findall(calls), *_VIEW.findall(calls))]
    found = {name: _elements(shape, strides) for name, shape, strides in shapes}
    for name, old in _ALIAS.findall(calls):
        if old in found:
            found.setdefault(name, found[old])
    return found


def _elements(shape: str, strides: str) -> int:
    sizes = zip(ast.literal_eval(shape), ast.literal_eval(strides), strict=True)
    return int(math.prod(size for size, stride in sizes if stride))


def _bytes(name: str, types: str, calls: str, buffers: Mapping[str, int]) -> int:
    """The size of the tensors of a kernel's first launch, twice for one that is read and written. 0 if unknown."""
    launch = _first(rf"\b{name}\.run\((.*)\)", calls)
    pointers = re.findall(r"'?(\w+)'?: '(\*?)[a-z]*(\d*)", types)
    total = 0
    for (argument, star, bits), elements in zip(pointers, _arguments(launch, buffers), strict=False):
        if star and elements is None:
            return 0
        if star and elements:
            total += elements * max(1, int(bits or 8) // 8) * (2 if argument.startswith("in_out") else 1)
    return total


def _arguments(launch: str, buffers: Mapping[str, int]) -> Iterator[int | None]:
    call = ast.parse(f"run({launch})", mode="eval").body
    if not isinstance(call, ast.Call):
        return
    for argument in map(ast.unparse, call.args):
        view = re.match(rf"reinterpret_tensor\(\w+, {_TRIPLE}", argument)
        yield _elements(view[1], view[2]) if view else buffers.get(argument)
