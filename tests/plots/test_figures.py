import warnings

import numpy as np

from dsp_plugins.plots.figures import fonts_for
from dsp_plugins.plots.labelled_points import draw_labels


def test_a_character_that_the_default_font_lacks_is_drawn_in_another(tmp_path, monkeypatch):
    # Matplotlib ships this font, so it can stand for a system font with Chinese or Hindi.
    from matplotlib.font_manager import findfont

    monkeypatch.setattr(
        "matplotlib.font_manager.findSystemFonts", lambda: [str(findfont("STIXGeneral"))]
    )
    assert fonts_for("wall é") == []
    assert fonts_for("⌖ wall") == ["STIXGeneral"]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        draw_labels(tmp_path / "a.png", np.eye(3), {"a": np.zeros(3, int)}, ["⌖ wall"])
