import pytest
import torch

from pst_hf.models.cpu import OneDnnLinear
from pst_hf.models.loading import load_with_new_head
from tests.tiny import TAGS


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_onednn_gives_the_plain_logits_and_gradients(tiny_encoder):
    ours, plain = (load_with_new_head(str(tiny_encoder), TAGS, seed=0) for _ in range(2))
    ids = torch.randint(5, 100, (3, 11), generator=torch.Generator().manual_seed(0))
    with OneDnnLinear():
        logits = ours(ids).logits
    expected = plain(ids).logits
    assert type(logits.grad_fn) is not type(expected.grad_fn)
    torch.testing.assert_close(logits, expected)
    for each in (logits, expected):
        each.square().sum().backward()
    torch.testing.assert_close(*([weight.grad for weight in model.parameters()] for model in (ours, plain)))
