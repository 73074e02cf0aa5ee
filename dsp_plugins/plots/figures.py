"""Saving a figure, in fonts that can show its text."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from ..files import atomic_write


def save_figure(figure: Figure, path: Path) -> None:
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            text.set_fontfamily(["sans-serif", *fonts_for(text.get_text())])
    with atomic_write(path) as partial:
        figure.savefig(partial)


def fonts_for(text: str) -> list[str]:
    """The system's fonts for those characters that matplotlib's own font lacks."""
    own = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    missing = (character for character in text if not own.get_char_index(ord(character)))
    return list(dict.fromkeys(filter(None, map(_font_with, missing))))


@cache
def _font_with(character: str) -> str | None:
    # The shortest names are those of regular weights.
    for path in sorted(font_manager.findSystemFonts(), key=lambda path: (len(path), path)):
        with suppress(OSError, RuntimeError):  # FreeType cannot read every font.
            if (font := font_manager.get_font(path)).get_char_index(ord(character)):
                font_manager.fontManager.addfont(path)  # It may be newer than matplotlib's list.
                return font.family_name
    return None
