"""Wrapping and freezing models whose code knows nothing of our layers."""

import copy
import pickle

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch_geometric.data import Batch, Data

from dsp_plugins.errors import InputError
from dsp_plugins.models import DualScaleNeck, freeze_host, unfreeze, wrap_convs
from dsp_plugins.nn import DualScaleConv
from dsp_plugins.ops import knn
from tests.helpers import clouds
from tests.models.cases import NETWORKS, run
from tests.models.finetuning.users_models import MODELS, GraphNet, PointNet2, sample_and_group


def batch_of_clouds(*sizes):
    return Batch.from_data_list([Data(x=torch.randn(n, 4), pos=torch.rand(n, 3)) for n in sizes])


@pytest.fixture(params=MODELS)
def wrapped(request, _seed):
    """A copy of the original model, and the wrapped one."""
    build, convs = MODELS[request.param]
    model = build()
    original = copy.deepcopy(model)
    wrap_convs(model, batch_of_clouds(20, 30), convs, resolution=3)
    return original, model


def test_results_and_statistics_stay_exactly_as_they_were(wrapped, training):
    data = batch_of_clouds(25, 9, 40)
    assert all(module.training for module in wrapped[1].modules())
    assert torch.equal(*(model.train(training)(data) for model in wrapped))


def test_old_weights_load_and_only_new_parameters_are_missing(wrapped):
    original, model = wrapped
    for parameter in original.parameters():
        torch.nn.init.normal_(parameter)
    missing, unexpected = model.load_state_dict(original.state_dict(), strict=False)
    freeze_host(model)
    assert missing == [name for name, value in model.named_parameters() if value.requires_grad]
    assert not unexpected
    data = batch_of_clouds(25, 30)
    assert torch.equal(model.eval()(data), original.eval()(data))


def test_once_trained_it_differs_but_clouds_stay_apart(wrapped):
    original, model = (model.eval() for model in wrapped)
    for name, parameter in model.named_parameters():
        if name.endswith("gate.weight"):
            torch.nn.init.ones_(parameter)
    data = batch_of_clouds(25, 9, 40)
    alone = [model(Batch.from_data_list([cloud])) for cloud in data.to_data_list()]
    assert_close(model(data), torch.cat(alone), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(model(data), original(data), atol=1e-2)
    for clone in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert torch.equal(clone(data), model(data))


def test_frozen_training_changes_every_new_parameter_and_nothing_else(wrapped):
    original, model = wrapped
    before = copy.deepcopy(model.state_dict())
    optimizer = torch.optim.Adam(freeze_host(model), lr=1e-2)
    for _ in range(3):
        optimizer.zero_grad()
        (model.train()(batch_of_clouds(25, 30)) - 1).square().mean().backward()
        optimizer.step()
    changed = [key for key, value in model.state_dict().items() if (value != before[key]).any()]
    assert changed == model.load_state_dict(original.state_dict(), strict=False).missing_keys

    unfreeze(model)
    assert all(module.training for module in model.modules())
    assert all(parameter.requires_grad for parameter in model.parameters())


def test_it_equals_a_dual_scale_conv_that_is_given_the_points():
    model, data = PointNet2().eval(), batch_of_clouds(25, 30)
    assert wrap_convs(model, data, "sa*.conv", identity_start=False) == ["sa1.conv", "sa2.conv"]
    explicit = DualScaleConv(model.sa1.conv.conv, 0, 6).eval()
    explicit.load_state_dict(model.sa1.conv.state_dict())
    kept, edge_index = sample_and_group(data.pos, data.batch, 12)
    expected = explicit(
        None, (data.pos, data.pos[kept]), (data.batch, data.batch[kept]), edge_index
    )
    assert_close(model.sa1(None, data.pos, data.batch)[0], expected)
    assert wrap_convs(model, data) == ["refine"]


def test_a_model_without_positions_takes_them_as_keywords():
    model = pyg.GCN(4, 8, 2).double()
    x, pos, batch = clouds([10, 10], 4)
    inputs = {"x": x, "edge_index": knn(pos, 3, batch).edge_index()}
    with pytest.raises(InputError, match=r"convs\.0\. No positions.*Pass pos="):
        wrap_convs(model, inputs)
    assert not any(module._forward_hooks for module in model.modules())
    expected = model(**inputs)
    wrap_convs(model, inputs | {"pos": pos, "batch": batch})
    assert torch.equal(model(**inputs, pos=pos, batch=batch), expected)


def test_an_unknown_batch_is_not_taken_for_one_cloud():
    model = pyg.Sequential("x, edge_index", [(pyg.GCNConv(4, 4), "x, edge_index -> x")])
    x, pos, _ = clouds([10], 4, torch.float32)
    with pytest.raises(InputError, match="No batch vector"):
        wrap_convs(model, {"x": x, "edge_index": knn(pos, 3).edge_index(), "pos": pos})


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (GraphNet, {"convs": "conv3"}, "named 'conv3'.*conv1, conv2"),
        (GraphNet, {"heads": 4}, "around conv2.*heads=4 must divide the 6"),
        (GraphNet, {"k": 4}, "no effect"),
        (PointNet2, {"convs": "sa1"}, "around sa1.*Wrap a convolution inside it"),
        (MODELS["dgcnn"][0], {"convs": "convs"}, "did not call convs"),
        (torch.nn.Identity, {}, "nothing to wrap"),
    ],
)
def test_mistakes_are_named_and_leave_the_model_alone(build, options, message):
    model = build()
    keys = list(model.state_dict())
    with pytest.raises(InputError, match=message):
        wrap_convs(model, batch_of_clouds(20, 30), **options)
    assert list(model.state_dict()) == keys
    assert all(module.training for module in model.modules())


def test_freezing_a_network_with_a_neck():
    network = NETWORKS["dtnet_segmenter"]()
    with pytest.raises(InputError, match="nothing would learn"):
        freeze_host(network)
    network.neck = DualScaleNeck(network.backbone.level_channels)
    before = copy.deepcopy(network.backbone.state_dict())
    learning = freeze_host(network, "decode_head")
    assert set(learning) == {*network.neck.parameters(), *network.decode_head.parameters()}
    network = pickle.loads(pickle.dumps(network)).train()
    run(network, *clouds([40, 30], 2, torch.float32))
    assert_close(network.backbone.state_dict(), before)
