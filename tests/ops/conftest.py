import pytest


@pytest.fixture(params=["numba", "torch"])
def backend(request):
    return request.param
