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
    "dsp_plugins.pyg": None,
    "dsp_plugins.data": None,
    "dsp_plugins.data.transforms": None,
    "dsp_plugins.checkpoint": "Checkpoint",
    "dsp_plugins.inference.predictor": "Predictor Prediction",
}
INTRODUCTION = """# API

`help(NAME)` adds the equation, the shapes and an example. [PyG](pyg.md) shows how the layers
are called. What a config can name is in [mmdet3d](mmdet3d.md) and [Training](training.md). Bad
input raises `dsp_plugins.errors.InputError`, a `ValueError`.

`python tools/write_api_page.py` writes this page."""


def page() -> str:
    return "\n".join([INTRODUCTION, *_sections()]) + "\n"


def public_members(path: str) -> dict[str, Any]:
    module, names = import_module(path), MODULES[path]
    ordered = sorted(names.split() if names else module.__all__, key=str.lower)
    return {name: getattr(module, name) for name in ordered}


def documented_arguments(member: Any) -> dict[str, str]:
    """The entries under ``Args:`` in a docstring, or under ``Attributes:`` for a record."""
    text = inspect.cleandoc(member.__doc__)
    section = re.search(r"^Args:\n((?: .*\n?)+)", text, re.M) or re.search(
        r"^Attributes:\n((?: .*\n?)+)", text, re.M
    )
    entries = re.findall(
        r"^    (\w[\w, ]*): (.*(?:\n {8}.*)*)", section[1] if section else "", re.M
    )
    return {names: " ".join(description.split()) for names, description in entries}


def _sections() -> Iterator[str]:
    for path in MODULES:
        yield f"\n## `{path}`"
        for name, member in public_members(path).items():
            summary = inspect.cleandoc(member.__doc__).partition("\n\n")[0]
            yield f"\n### `{name}`\n\n`{name}{_signature(member)}`\n\n{_markdown(summary)}"
            if arguments := documented_arguments(member):
                yield ""
                yield from (f"- `{names}`: {_markdown(text)}" for names, text in arguments.items())


def _signature(member: Any) -> inspect.Signature:
    parameters = inspect.signature(member).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])


def _markdown(restructured_text: str) -> str:
    text = " ".join(restructured_text.split())
    text = re.sub(r"`([^`]+) <([^>]+)>`_", r"[\1](\2)", text)
    text = re.sub(r":math:`([^`]+)`", r"$`\1`$", text)
    return re.sub(r":\w+:`", "`", text).replace("``", "`")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
