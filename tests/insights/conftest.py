import pytest

from tests.tiny import build_encoder


@pytest.fixture(scope="session")
def tiny_judge(tmp_path_factory):
    """A sentiment classifier with random weights, and so without an opinion."""
    return build_encoder(tmp_path_factory.mktemp("judge"), id2label={0: "negative", 1: "positive"})
