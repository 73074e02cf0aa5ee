import pytest
import torch
from torch.testing import assert_close

from dsp_plugins.models import DSPointClassifier, DTNetClassifier, ShapeClassificationHead
from tests.helpers import (
    DEGENERATE_CLOUDS,
    assert_finite_with_gradients,
    assert_same_function,
    clouds,
    scrambled,
)
from tests.reference import networks as plain

SMALL_DTNET = {
    "num_samples": (24, 6),
    "radii": ((0.5, 0.9), (1.5,)),
    "ks": ((6, 12), (16,)),
    "channels": (((4, 4), (6, 8)), ((8, 16),)),
    "global_channels": (12, 16),
}
NETWORKS = {
    "dspoint": lambda **options: DSPointClassifier(
        5, channels=(8, 16), resolutions=(3, 2), heads=(1, 2), **options
    ),
    "dtnet": lambda **options: DTNetClassifier(5, **SMALL_DTNET, **options),
}


@pytest.fixture(params=NETWORKS)
def network(request, _seed):
    return NETWORKS[request.param]()


def count_parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_parameter_counts():
    assert count_parameters(DSPointClassifier(40)) == 1_115_552
    dtnet = DTNetClassifier(40)
    norms = [part for part in dtnet.modules() if isinstance(part, torch.nn.BatchNorm1d)]
    biases_before_norms = sum(norm.num_features for norm in norms)
    assert count_parameters(dtnet) + biases_before_norms == 11_110_824


@pytest.mark.parametrize("name", NETWORKS)
def test_matches_the_reference(name, training):
    assert_same_function(
        scrambled(NETWORKS[name](in_channels=5), training),
        lambda network, *inputs: network(*inputs),
        getattr(plain, f"{name}_classifier"),
        *clouds([40, 9, 30], 2),
    )


def test_point_order_and_batch_mates_do_not_matter(network):
    sizes = [1, 3, 50, 20]
    _, pos, batch = clouds(sizes)
    network = scrambled(network)
    alone = [network(None, cloud[torch.randperm(len(cloud))]) for cloud in pos.split(sizes)]
    assert_close(network(None, pos, batch), torch.cat(alone))


def test_an_empty_cloud_gets_a_finite_row(network):
    _, pos, batch = clouds([2, 0, 2])
    out = scrambled(network)(None, pos, batch)
    assert out.shape == (3, 5)
    assert out.isfinite().all()
    assert_close(out[2:], network(None, pos[2:]))


def test_no_points(network):
    _, pos, batch = clouds([0], dtype=torch.float32)
    assert network(None, pos, batch).shape == (0, 5)


@pytest.mark.parametrize("name", DEGENERATE_CLOUDS)
def test_trains_on_one_degenerate_cloud(network, name):
    assert_finite_with_gradients(network, network(None, DEGENERATE_CLOUDS[name]()))


def test_the_wrong_channel_count_is_named(network):
    with pytest.raises(ValueError, match=r"have 6 channels, xyz included.*in_channels=3"):
        network(*clouds([9], 3, torch.float32))


def test_a_head_of_the_wrong_width_names_the_right_list():
    network = NETWORKS["dtnet"]()
    network.decode_head = ShapeClassificationHead((3, 16), 5)
    with pytest.raises(ValueError, match=r"need in_channels=\(3, 12, 16, 16\)"):
        network(None, torch.rand(30, 3))
