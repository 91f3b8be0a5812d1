import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForTokenClassification

from pst_hf.training.collator import PACKABLE, PackingCollator, pack

LENGTHS = [19, 3, 7, 11, 4, 2]


def random_model(model_type, attention):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    # A window shorter than the sentences, and weights large enough for a leak between them to show.
    config = AutoConfig.for_model(model_type, vocab_size=50, pad_token_id=1, local_attention=8, initializer_range=0.5)
    config.update(sizes)
    if model_type == "modernbert":
        config.layer_types = ["full_attention", "sliding_attention"]
    torch.manual_seed(0)
    return AutoModelForTokenClassification.from_config(config, attn_implementation=attention).eval()


@pytest.mark.parametrize(
    ("model_type", "attention"),
    [*((name, attention) for name in sorted(PACKABLE) for attention in ("eager", "sdpa")), ("mpnet", "eager")],
)
def test_a_batch_gives_each_sentence_the_logits_that_it_has_alone(model_type, attention):
    model = random_model(model_type, attention)
    sentences = [torch.randint(2, 50, (length,)) for length in LENGTHS]
    examples = [
        {"input_ids": ids.tolist(), "labels": [number] * len(ids), "weights": [1.0] * len(ids)}
        for number, ids in enumerate(sentences, start=1)
    ]
    batch = PackingCollator(model.config, pad_id=1)(examples)
    owners = batch.pop("labels")
    del batch["weights"]
    assert (len(owners) < len(sentences)) == (model_type in PACKABLE)
    logits = model(**batch).logits
    for number, ids in enumerate(sentences, start=1):
        torch.testing.assert_close(logits[owners == number], model(ids[None]).logits[0], atol=1e-4, rtol=1e-4)


@given(st.lists(st.integers(1, 130), min_size=1, max_size=40))
def test_packing_places_every_sentence_once(lengths):
    assert sorted(index for row in pack(lengths) for index in row) == list(range(len(lengths)))


def test_short_sentences_fill_the_room_beside_each_other():
    assert pack([10, 6, 4, 7, 3]) == [[0], [3, 4], [1, 2]]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=30), st.integers(1, 300), st.sampled_from(["bert", "mpnet"]))
def test_micro_batches_hold_every_example_once(lengths, max_tokens, model_type):
    examples = [{"input_ids": [index] * length} for index, length in enumerate(lengths)]
    groups = PackingCollator(AutoConfig.for_model(model_type), 0).micro_batches(examples, max_tokens)
    assert sorted(example["input_ids"][0] for group in groups for example in group) == list(range(len(lengths)))


@pytest.mark.parametrize("model_type", ["bert", "mpnet"])
def test_rounding_for_mps_leaves_few_shapes_and_the_same_loss(model_type):
    model, rng, shapes = random_model(model_type, "eager"), random.Random(0), {False: set(), True: set()}
    for number in range(200):
        sentences = [rng.choices(range(2, 50), k=rng.randint(3, 60)) for _ in range(rng.randint(8, 24))]
        examples = [{"input_ids": ids, "weights": [1.0] * len(ids)} for ids in sentences]
        losses = []
        for rounds_shapes, seen in shapes.items():
            batch = PackingCollator(model.config, 1, rounds_shapes)(examples)
            weights = batch.pop("weights")
            seen.add(weights.shape)
            if number < 5:
                losses.append((model(**batch).logits.square().sum(dim=-1) * weights).sum().item())
        assert losses[:1] == pytest.approx(losses[1:], rel=1e-4)
    assert len(shapes[True]) <= 20 < 100 < len(shapes[False])
