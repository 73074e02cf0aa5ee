import pytest


def pytest_generate_tests(metafunc):
    """One suite holds every back end to the contract. With no GPU, Triton's interpreter runs."""
    if "backend" in metafunc.fixturenames:
        backends = ["torch", pytest.param("triton", marks=pytest.mark.current_torch)]
        metafunc.parametrize(
            "backend", backends + ["numba"] * (not metafunc.config.getoption("gpu"))
        )
