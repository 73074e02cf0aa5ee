from configparser import ConfigParser

from tests.helpers import ROOT


def test_setup_cfg_lists_every_package():
    config = ConfigParser()
    config.read(ROOT / "setup.cfg")
    folders = (path.parent.relative_to(ROOT) for path in ROOT.glob("dsp_plugins/**/__init__.py"))
    found = {".".join(folder.parts) for folder in folders} | {"dsp_plugins.configs"}
    assert set(config["options"]["packages"].split()) == found
