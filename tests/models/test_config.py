"""A component records all that it was built with, and refuses settings that cannot work."""

import inspect
import json

import pytest
import torch

from dsp_plugins import models, nn
from dsp_plugins.errors import InputError
from dsp_plugins.nn.operators import LOCAL_OPS

LEVELS = (3, 8, 8)


def options_of(layer):
    parameters = inspect.signature(layer).parameters.values()
    return {parameter.name for parameter in parameters if parameter.default is not parameter.empty}


@pytest.mark.parametrize(
    ("build", "layer", "set_elsewhere"),
    [
        (models.DSPointBackbone, nn.DualScaleBlock, {"resolution"}),
        (models.DualScaleDGCNN, nn.DualScaleConv, {"resolution"}),
        (models.DualScalePointNet2, nn.DualScaleConv, {"resolution", "pool_xyz"}),
        (models.DTNetBackbone, nn.DPCTConv, set()),
        (lambda: models.DualScaleNeck(LEVELS), nn.DualScaleBlock, {"resolution"}),
        (lambda: models.DPCTNeck(LEVELS), nn.DPCTConv, set()),
    ],
)
def test_the_defaults_of_the_layers_are_recorded(build, layer, set_elsewhere):
    with torch.device("meta"):
        assert options_of(layer) - set(build().config) == set_elsewhere


def test_the_defaults_of_nested_options_are_recorded():
    head = models.PointSegmentationHead(LEVELS, 2, up_channels=((8,), (8,)), dpct={"heads": 2})
    neck = models.FeatureUpsampleNeck(LEVELS, dpct={})
    assert set(head.config["dpct"]) == set(neck.config["dpct"]) == options_of(nn.DPCTConv)
    assert head.config["dpct"]["heads"] == 2

    config = models.DualScaleNeck(LEVELS).config
    assert config["k"] == 8
    assert config["local_options"] == {
        "variant": "dspoint",
        "num_kernels": 8,
        "score_channels": (64, 32, 16),
    }
    config = models.DualScaleNeck(LEVELS, local_op="kpconv", global_op="point").config
    assert (config["k"], config["local_options"]) == (32, {"radius": 0.15})
    assert config["global_options"] == {"k": 32}


@pytest.mark.parametrize("local_op", LOCAL_OPS)
def test_a_config_rebuilds_the_same_component(local_op):
    torch.manual_seed(0)
    neck = models.DualScaleNeck(LEVELS, local_op=local_op, resolutions=(3, 2))
    config = json.loads(json.dumps(neck.config))
    torch.manual_seed(0)
    rebuilt = getattr(models, config.pop("type"))(**config)
    assert json.dumps(rebuilt.config) == json.dumps(neck.config)
    assert repr(rebuilt) == repr(neck)
    torch.testing.assert_close(rebuilt.state_dict(), neck.state_dict())


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (models.DSPointBackbone, {"resolutions": (2000, 6, 4)}, "resolution must be"),
        (models.DSPointBackbone, {"resolutions": 2000}, "resolutions must be a list"),
        (models.DSPointBackbone, {"k": 10**9}, "k must be"),
        (models.DSPointBackbone, {"k": 0}, "k must be"),
        (models.DSPointBackbone, {"heads": (0, 1, 1)}, "heads must be"),
        (models.DSPointBackbone, {"channels": ()}, "channels must be a list"),
        (models.DSPointBackbone, {"num_frequencies": 10**6}, "num_frequencies must be"),
        (models.DSPointBackbone, {"local_options": {"radius": 1}}, "PAConv has no option 'radius'"),
        (models.DualScaleDGCNN, {"k": 2.5}, "k must be a whole number"),
        (models.DualScaleDGCNN, {"weights": (1, float("nan"))}, r"weights\[1\] must be"),
        (models.DualScaleDGCNN, {"channels": (64, -1, 64)}, "Each width in channels"),
        (models.DualScalePointNet2, {"num_samples": (10**9, 1, 1, 1)}, "num_samples must be"),
        (models.DualScalePointNet2, {"num_kernels": 10**6}, "num_kernels must be"),
        (models.DualScalePointNet2, {"local_op": "mlp", "radii": (1, 1, 1, 0)}, "radius must be"),
        (models.DTNetBackbone, {"num_samples": (0, 1)}, "num_samples must be"),
        (models.DTNetBackbone, {"radii": ((-1, 1, 1), (1, 1, 1))}, "radius must be"),
        (models.DTNetClassifier, {"num_classes": 0}, "num_classes must be"),
    ],
)
def test_absurd_settings_are_refused_at_construction(build, options, message):
    with pytest.raises(InputError, match=message):
        build(**options)
