"""The examples in docstrings run, and every public name documents every argument."""

import doctest
import inspect
import runpy
from importlib import import_module

import pytest

from tests.helpers import ROOT

API = runpy.run_path(str(ROOT / "tools/write_api_page.py"))
PUBLIC = {
    name: member
    for path in API["MODULES"]
    if path != "dsp_plugins.pyg"
    for name, member in API["public_members"](path).items()
}
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "dsp_plugins").rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not doctest.testmod(import_module(module), optionflags=doctest.ELLIPSIS).failed


@pytest.mark.parametrize("name", PUBLIC)
def test_every_argument_is_documented_with_its_default(name):
    entries = API["documented_arguments"](PUBLIC[name])
    parameters = inspect.signature(PUBLIC[name]).parameters
    assert list(entries) == list(parameters)
    for parameter in parameters.values():
        entry = entries[parameter.name]
        if type(parameter.default) in (bool, int, str):
            assert f"default: {parameter.default!r}".replace("'", '"') in entry, parameter.name
        elif parameter.default is not parameter.empty:
            assert "default" in entry.lower(), parameter.name


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isclass(PUBLIC[name])])
def test_every_class_has_an_example(name):
    assert ">>>" in PUBLIC[name].__doc__
