"""Works out the ``in_channels`` of a neck or head that a config leaves it out of.

mmdet3d's models build each component on its own, so a neck cannot ask the backbone for its widths.
It is therefore built a moment later, when the model assigns it to an attribute. That is still
inside the model's constructor, and so before any optimiser, wrapper or checkpoint sees it.
"""

from abc import ABCMeta
from functools import cache, partial
from typing import Any

from torch import nn

from ..errors import InputError
from ..models.necks import FeatureUpsampleNeck, RefiningNeck, with_decoded

_HEADS_WITHOUT_DECODED_INPUT = ("PointNet2Head", "PAConvHead", "DGCNNHead")


class InfersWidths(ABCMeta):
    """The metaclass of necks and heads. Without ``in_channels``, it returns a placeholder."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        # A subclass with a constructor of its own may have no such argument.
        is_ours = cls.__init__.__module__.startswith("dsp_plugins.")  # type: ignore[misc]
        if issubclass(cls, FeatureUpsampleNeck):
            _watch_assignments()  # To check the head that follows it.
        if args or kwargs.get("in_channels") is not None or not is_ours:
            return super().__call__(*args, **kwargs)
        _watch_assignments()
        return _Placeholder(partial(cls, **kwargs))


class _Placeholder(nn.Module):
    """Stands in for a component until its widths are known."""

    def __init__(self, build: partial) -> None:
        super().__init__()
        self.build = build

    def forward(self, *args: Any, **kwargs: Any) -> None:
        raise _cannot_infer(self, "it is not an attribute of a model with a backbone")

    loss = predict = forward


@cache
def _watch_assignments() -> None:
    nn.modules.module.register_module_module_registration_hook(_build_placeholder)


def _build_placeholder(model: nn.Module, name: str, module: nn.Module | None) -> Any:
    """torch calls it whenever a module is assigned, and assigns what it returns, if anything."""
    if name == "decode_head" and type(module).__name__ in _HEADS_WITHOUT_DECODED_INPUT:
        _refuse_upsampling_neck(model, module)
    if not isinstance(module, _Placeholder):
        return None
    backbone = getattr(model, "backbone", None)
    if backbone is None:
        raise _cannot_infer(module, "it is not an attribute of a model with a backbone")
    widths = backbone_widths(backbone)
    neck = None if name == "neck" else getattr(model, "neck", None)
    if widths is None or not isinstance(neck, RefiningNeck | FeatureUpsampleNeck | None):
        unknown = backbone if widths is None else neck
        raise _cannot_infer(module, f"the widths of {type(unknown).__name__} are not known")
    if isinstance(neck, FeatureUpsampleNeck):
        widths = _after_decoder(widths, [step[-1] for step in neck.config["channels"]])
    return module.build(in_channels=widths)


def _refuse_upsampling_neck(model: nn.Module, head: nn.Module | None) -> None:
    if isinstance(getattr(model, "neck", None), FeatureUpsampleNeck):
        raise InputError(
            f"{type(head).__name__} does not read the output of FeatureUpsampleNeck, so the neck "
            "would have no effect. Use PointSegmentationHead after it, or another neck."
        )


def backbone_widths(backbone: Any) -> tuple[int, ...] | None:
    """The width of each level of one of our backbones, or of mmdet3d's PointNet++ or DGCNN."""
    if hasattr(backbone, "level_channels"):
        return tuple(backbone.level_channels)
    if hasattr(backbone, "GF_modules"):
        edge_width = backbone.GF_modules[0].mlp_channels[0][0]  # It joins a point and an offset.
        layers = map(_output_width, backbone.GF_modules)
        return (edge_width // 2, *layers, backbone.FA_module.mlps[-1].out_channels)
    if not hasattr(backbone, "SA_modules"):
        return None
    first = backbone.SA_modules[0]
    input_width = first.mlp_channels[0][0] + (0 if first.groupers[0].use_xyz else 3)
    stages = [_output_width(stage) for stage in backbone.SA_modules]
    if hasattr(backbone, "aggregation_mlps"):  # The multi-scale backbone.
        pairs = zip(stages, backbone.aggregation_mlps, strict=True)
        stages = [width if mlp is None else mlp.out_channels for width, mlp in pairs]
        stages = [width for index, width in enumerate(stages) if index in backbone.out_indices]
    decoded = [step.mlps[-1].out_channels for step in getattr(backbone, "FP_modules", ())]
    return _after_decoder((input_width, *stages), decoded)


def _output_width(stage: Any) -> int:
    return sum(widths[-1] for widths in stage.mlp_channels)


def _after_decoder(widths: Any, steps: Any) -> Any:
    return tuple(with_decoded(widths, [widths[-1], *steps]))


def _cannot_infer(placeholder: _Placeholder, reason: str) -> InputError:
    return InputError(
        f"{placeholder.build.func.__name__} cannot infer its in_channels, as {reason}. Set "
        "in_channels to the width of the input, xyz included, and of each level that it is given."
    )
