"""What other machines need, as far as a CPU can tell."""

from functools import partial

import numpy as np
import pytest
import torch

from pst_hf import Extractor, PSTConfig
from pst_hf.data import sample
from pst_hf.models.fast_paths import attention_for_training
from pst_hf.models.loading import load_with_new_head
from pst_hf.run.arguments import training_arguments
from tests.tiny import TAGS, planned


@pytest.mark.parametrize(("device", "kind", "cudnn"), [("mps", "eager", True), ("cuda", "sdpa", False)])
def test_attention_avoids_sdpa_on_a_mac_and_cudnn_on_a_card(tiny_encoder, device, kind, cudnn):
    model = load_with_new_head(str(tiny_encoder), TAGS, seed=0)
    with attention_for_training(model, torch.device(device)):
        assert (model.config._attn_implementation, torch.backends.cuda.cudnn_sdp_enabled()) == (kind, cudnn)
    assert (model.config._attn_implementation, torch.backends.cuda.cudnn_sdp_enabled()) == ("sdpa", True)


@pytest.mark.parametrize(
    ("launched", "bf16", "used"), [("bf16", False, "no"), ("bf16", None, "bf16"), ("no", True, "bf16")]
)
def test_our_flag_wins_over_the_launchers_precision_and_the_plan_tells(monkeypatch, tmp_path, launched, bf16, used):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", launched)
    config = PSTConfig(bf16=bf16, use_cpu=True)
    plan = planned(config).plan
    assert training_arguments(config, plan, "baseline", tmp_path, plan.stages["baseline"]).mixed_precision == used
    assert plan.bf16 == (used == "bf16")


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_onednn_finds_the_same_terms(tiny_tagger, monkeypatch):
    extractor, texts = Extractor.from_pretrained(tiny_tagger, backend="torch"), [*sample.NEW_SENTENCES] * 8
    found, calls, linear = {}, [], torch.ops.mkldnn._linear_pointwise
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", lambda *given: calls.append(1) or linear(*given))
    for prefers in (False, True):
        monkeypatch.setattr("pst_hf.inference.torch_backend.prefers_onednn", partial(bool, prefers))
        found[prefers] = np.concatenate([each.logits for each in extractor.predict(texts)])
        assert bool(calls) == prefers
    assert found[True] == pytest.approx(found[False], abs=1e-4)
