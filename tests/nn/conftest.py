import pytest

from tests.nn.cases import LAYERS


@pytest.fixture(params=LAYERS)
def layer(request, _seed):
    return LAYERS[request.param]()
