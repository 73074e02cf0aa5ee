from tests.tiny_checkpoints import checkpoints  # noqa: F401
