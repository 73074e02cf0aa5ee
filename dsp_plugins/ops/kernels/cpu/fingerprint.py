"""Identifies the source code that a compiled kernel was built from.

Numba checks only the kernel's own file before it reuses cached machine code, although it inlines
helpers and constants from other files.
"""

import ast
import hashlib
import inspect
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType


@cache
def fingerprint(module_name: str) -> str:
    """A hash of a module's source, and of every source in the package that its kernels can use."""
    digest, pending, seen = hashlib.sha256(), [sys.modules[module_name]], set()
    while pending:
        module = pending.pop()
        if module not in seen:
            seen.add(module)
            digest.update(Path(inspect.getfile(module)).read_bytes())
            pending += _compilable_imports(module)
    return digest.hexdigest()


@cache
def _compilable_imports(module: ModuleType) -> list[ModuleType]:
    """The sources of its relative imports, except for names that compiled code cannot use."""
    sources = []
    for node in ast.parse(Path(inspect.getfile(module)).read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            source = import_module("." * node.level + (node.module or ""), module.__package__)
            for alias in node.names:
                value = getattr(source, alias.name)
                is_error = inspect.isclass(value) and issubclass(value, Exception)
                if not inspect.isfunction(value) and not is_error:
                    sources.append(value if inspect.ismodule(value) else source)
    return sources
