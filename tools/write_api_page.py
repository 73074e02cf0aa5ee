"""Writes docs/api.md from the signatures and docstrings. A test checks that it is current."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parent.parent / "docs/api.md"
MODULES = {
    "dsp_plugins": None,
    "dsp_plugins.nn": None,
    "dsp_plugins.models": None,
    "dsp_plugins.ops": None,
    "dsp_plugins.data": None,
    "dsp_plugins.data.transforms": None,
    "dsp_plugins.checkpoint": "Checkpoint",
    "dsp_plugins.inference.predictor": "Predictor Prediction",
}
INTRODUCTION = """# API

`help(NAME)` gives each argument, the shapes and the equation. [PyG](pyg.md) shows how the layers
are called. What a config can name is in [mmdet3d](mmdet3d.md) and [Training](training.md). Bad
input raises `dsp_plugins.errors.InputError`, a `ValueError`.

`python tools/write_api_page.py` writes this page."""


def page() -> str:
    return "\n".join([INTRODUCTION, *_sections()]) + "\n"


def _sections() -> Iterator[str]:
    for path, names in MODULES.items():
        module = import_module(path)
        yield f"\n## `{path}`\n\n| Name | Arguments | Summary |\n|---|---|---|"
        for name in sorted(names.split() if names else module.__all__, key=str.lower):
            member = getattr(module, name)
            yield f"| `{name}` | {_arguments(member)} | {_summary(member)} |"


def _arguments(member: Any) -> str:
    parameters = inspect.signature(member).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return f"`{inspect.Signature(bare)}`"


def _summary(member: Any) -> str:
    """The docstring's first paragraph, from reStructuredText to a cell of Markdown."""
    text = " ".join(inspect.cleandoc(member.__doc__).partition("\n\n")[0].split())
    text = re.sub(r"`([^`]+) <([^>]+)>`_", r"[\1](\2)", text)
    text = re.sub(r":math:`([^`]+)`", r"$`\1`$", text)
    return re.sub(r":\w+:`", "`", text).replace("``", "`").replace("\\|", "\\Vert")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
