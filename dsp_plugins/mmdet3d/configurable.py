"""What makes one of our components an mmengine module."""

from typing import Any


class Configurable:
    """Adds mmengine's ``init_cfg``. Among a class's bases it goes first, and BaseModule last."""

    def __init__(
        self, *args: Any, init_cfg: dict | list[dict] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.init_cfg = init_cfg
