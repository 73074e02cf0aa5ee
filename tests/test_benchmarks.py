"""The plain forms that the benchmarks time compute what our networks do."""

import pytest
import torch

from benchmarks import plain
from tests.helpers import assert_same_function, clouds, scrambled
from tests.models.cases import NETWORKS, run


@pytest.mark.parametrize("name", [name for name in NETWORKS if "-" not in name])
def test_a_plain_form_is_the_same_function(name):
    x, pos, batch = clouds([40, 40], 2)

    def batched(network, x):
        out = getattr(plain, name)(
            network, x.view(2, 40, 2), pos.view(2, 40, 3), torch.tensor([3, 3])
        )
        return out.flatten(0, -2)

    assert_same_function(
        scrambled(NETWORKS[name]()), lambda m, x: run(m, x, pos, batch), batched, x
    )
