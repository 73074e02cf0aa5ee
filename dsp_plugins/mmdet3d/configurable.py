"""The options that mmdet3d's users expect of every component."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mmengine.dist import is_distributed
from mmengine.model import convert_sync_batchnorm
from mmengine.runner import CheckpointLoader
from torch.nn.modules.batchnorm import _BatchNorm

from ..errors import InputError, check_choice

if TYPE_CHECKING:
    from mmengine.model import BaseModule as _Module
else:
    _Module = object

_DEFAULT_EPS = 1e-5
_BATCH_NORMS = ("BN", "BN1d", "BN2d", "BN3d")
_SYNCHRONISED_NORMS = ("SyncBN", "MMSyncBN", "naiveSyncBN1d", "naiveSyncBN2d")


class Configurable(_Module):
    """Adds mmdet3d's usual options. Among a class's bases it goes first, and ``BaseModule`` last.

    Args:
        init_cfg: mmengine's initialisation. With ``Pretrained`` and no ``prefix``, the component
            finds its own part of a whole network's checkpoint.
        norm_cfg: The batch norms' ``type`` (``"BN"``, the default, or ``"SyncBN"``), and any of
            their ``momentum``, ``eps`` and ``requires_grad``.
        norm_eval: Whether the batch norms keep their running statistics during training. The
            default is ``False``.
    """

    role: str  # The component's attribute in a whole network, such as "backbone".
    norm_arguments: Mapping[str, Any] = {}  # Those that change what the trained network computes.

    def __init__(
        self,
        *args: Any,
        init_cfg: dict | list[dict] | None = None,
        norm_cfg: Mapping[str, Any] | None = None,
        norm_eval: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.init_cfg = init_cfg
        self.norm_eval = norm_eval
        if norm_cfg is not None:
            self._configure_norms(**norm_cfg)
        self._hold_norms()

    def train(self, mode: bool = True) -> Any:
        super().train(mode)
        self._hold_norms()
        return self

    def _hold_norms(self) -> None:
        for norm in self._norms() if self.norm_eval else ():
            norm.eval()

    def init_weights(self) -> None:
        steps = [self.init_cfg] if isinstance(self.init_cfg, dict) else self.init_cfg or []
        self.init_cfg = [
            {**step, "prefix": self._prefix_in(step["checkpoint"], step.get("prefix"))}
            if step["type"] == "Pretrained"
            else step
            for step in steps
        ]
        super().init_weights()

    def _prefix_in(self, checkpoint: str, prefix: str | None) -> str | None:
        """Finds this component's keys in the file. If there are none, mmengine would only warn."""
        contents = CheckpointLoader.load_checkpoint(checkpoint, "cpu", logger="silent")
        keys, own = contents.get("state_dict", contents), self.state_dict()
        for start in [prefix.rstrip(".") + "."] if prefix else ["", "module.", f"{self.role}."]:
            if any(start + key in keys for key in own):
                return start or None
        raise InputError(
            f"{checkpoint}: has no weights of a {type(self).__name__}"
            + (f" under the prefix {prefix!r}." if prefix else ".")
            + " Check the checkpoint and the prefix in init_cfg."
        )

    def _norms(self) -> list[_BatchNorm]:
        return [module for module in self.modules() if isinstance(module, _BatchNorm)]

    def _configure_norms(
        self, type: str = "BN", requires_grad: bool = True, **settings: Any
    ) -> None:
        # A group or instance norm would need each cloud's rows, and our layers give it all rows.
        check_choice("The type in norm_cfg", type, _BATCH_NORMS + _SYNCHRONISED_NORMS)
        settings.pop("_scope_", None)
        for name in settings:
            check_choice("A key of norm_cfg", name, ("type", "momentum", "eps", "requires_grad"))
        if settings.get("eps", _DEFAULT_EPS) != _DEFAULT_EPS:
            self.norm_arguments = {"norm_cfg.eps": settings["eps"]}
        for norm in self._norms():
            vars(norm).update(settings)
            if not requires_grad:
                norm.requires_grad_(False)
        if type in _SYNCHRONISED_NORMS and is_distributed():  # One process keeps the faster norms.
            convert_sync_batchnorm(self)
