import pytest
from mmengine.config import Config


@pytest.fixture(autouse=True)
def _quick_start(monkeypatch):
    """Describing the machine and formatting the config take most of a tiny run."""
    monkeypatch.setattr("mmengine.runner.runner.collect_env", dict)
    monkeypatch.setattr(Config, "pretty_text", property(lambda cfg: repr(cfg.to_dict())))
