"""The snippets in the README and the manual."""

import re

from tests.helpers import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def snippets(page):
    """The language and text of each, in order."""
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def needs_mmdet3d(text):
    return "mmdet3d::" in text or "import mmdet3d" in text
