import pytest


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """Runs that are given it share their baseline."""
    return str(tmp_path_factory.mktemp("cache"))
