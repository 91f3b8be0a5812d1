"""Each core takes whole micro-batches of its own."""

import threading

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pst_hf import Extractor, TaggerTrainer
from pst_hf.data import sample
from pst_hf.models.fast_paths import count_workers
from pst_hf.models.layers import freeze_lowest
from pst_hf.models.loading import load_tokenizer, load_with_new_head
from pst_hf.training.collator import even_shares
from pst_hf.utils.files import read_json_lines
from tests.tiny import TAGS, arguments, build_encoder

RECORDS = read_json_lines(sample.TRAIN_FILE)


@pytest.fixture(autouse=True)
def _threads_are_restored():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


def watch(model):
    """Collect the thread of each forward pass, with torch's number of threads in it."""
    seen = set()
    model.register_forward_pre_hook(lambda *_: seen.add((threading.current_thread(), torch.get_num_threads())))
    return seen


def train(encoder, folder, threads, bf16=False, **settings):
    model = load_with_new_head(str(encoder), TAGS, seed=0)
    freeze_lowest(model, 1)
    args, seen = arguments(folder, max_steps=3, adam_epsilon=1e-4, bf16=bf16, disable_tqdm=True), watch(model)
    data = {"train_dataset": RECORDS[:64], "processing_class": load_tokenizer(str(encoder))}
    trainer = TaggerTrainer(model=model, args=args, total_batch_size=32, **data, **settings)
    torch.set_num_threads(threads)
    loss = trainer.train().training_loss
    assert torch.get_num_threads() == threads
    return model.state_dict(), loss, seen


@pytest.mark.parametrize(("threads", "micro_batch_tokens"), [(2, None), (3, 40)])
def test_workers_take_the_step_of_one_thread(tmp_path, threads, micro_batch_tokens):
    still = build_encoder(tmp_path, num_hidden_layers=2, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    expected, expected_loss, _ = train(still, tmp_path, threads=1)
    weights, loss, seen = train(still, tmp_path, threads, micro_batch_tokens=micro_batch_tokens)
    assert {count for _, count in seen} == {1}
    assert threading.current_thread() not in dict(seen)
    assert loss == pytest.approx(expected_loss)
    torch.testing.assert_close(weights, expected, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("bf16", [False, True])
def test_workers_repeat_their_weights_exactly_with_dropout(tmp_path, bf16):
    encoder = build_encoder(tmp_path, num_hidden_layers=2)
    first, second = (train(encoder, tmp_path, 4, bf16)[0] for _ in range(2))
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def test_a_batch_that_is_one_long_text_gets_all_the_threads(tmp_path):
    encoder = build_encoder(tmp_path, num_hidden_layers=2)
    assert train(encoder, tmp_path, 2, long_text_probability=1)[2] == {(threading.current_thread(), 2)}


def test_extraction_by_workers_gives_the_logits_of_one_thread(tiny_tagger):
    texts = [record["text"] for record in RECORDS] * 3
    one, two = (Extractor.from_pretrained(tiny_tagger, use_cpu=True, num_threads=count) for count in (1, 2))
    seen, before = watch(two.backend.model), torch.get_num_threads()
    np.testing.assert_array_equal(*(np.concatenate([p.logits for p in each.predict(texts)]) for each in (one, two)))
    assert threading.current_thread() not in dict(seen)
    assert torch.get_num_threads() == before


@pytest.mark.parametrize(("threads", "most", "workers"), [(1, 9, 1), (2, 0, 1), (2, 2, 2), (6, 9, 3), (16, 9, 4)])
def test_workers_share_the_threads_equally(tiny_encoder, threads, most, workers):
    assert count_workers(load_with_new_head(str(tiny_encoder), TAGS, seed=0), threads, most) == workers


@given(st.lists(st.integers(1, 100), min_size=1), st.integers(1, 4))
def test_shares_hold_every_example_once_and_none_is_empty(lengths, workers):
    examples = [{"input_ids": [index] * length} for index, length in enumerate(lengths)]
    shares = even_shares(examples, workers)
    assert len(shares) in (1, workers)
    assert all(shares)
    assert sorted((each for share in shares for each in share), key=lambda each: each["input_ids"][0]) == examples
