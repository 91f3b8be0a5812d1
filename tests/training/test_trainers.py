import math
import random
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

from pst_hf import Discriminator, DiscriminatorTrainer, PSTError, TaggerTrainer
from pst_hf.models.fast_paths import FastDropout
from pst_hf.models.loading import load_tokenizer, load_with_new_head
from pst_hf.text.spans import make_term
from pst_hf.text.tags import terms_to_tags
from pst_hf.training.discriminator import balanced_rows
from tests.tiny import TAGS, arguments, build_encoder, dataset, record

RECORDS = [
    record("The battery life is short.", "battery life"),
    record("Great!"),
    record("I love the screen, but the keyboard and the trackpad are not for me.", "screen", "keyboard", "trackpad"),
]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(build_encoder(tmp_path_factory.mktemp("still"), hidden_dropout_prob=0, attention_probs_dropout_prob=0))


@pytest.fixture
def make_trainer(encoder, tmp_path):
    def make(records=RECORDS, args=None, **settings):
        return TaggerTrainer(
            model=load_with_new_head(encoder, TAGS, seed=0),
            args=arguments(tmp_path, **{"max_steps": 1, "disable_tqdm": True} | (args or {})),
            train_dataset=dataset(records),
            processing_class=load_tokenizer(encoder),
            **settings,
        )

    return make


def plain_loss(model, tokenizer):
    """The paper's loss, one unpadded sentence at a time."""
    losses = []
    for row in RECORDS:
        tokens = tokenizer(row["text"], return_offsets_mapping=True)
        labels = [TAGS.index(tag) for tag in terms_to_tags(row["terms"], tokens["offset_mapping"][1:-1])]
        logits = model(torch.tensor([tokens["input_ids"]])).logits[0, 1:-1]
        losses.append(functional.cross_entropy(logits, torch.tensor(labels)))
    return torch.stack(losses).mean()


def test_the_loss_is_a_mean_over_tokens_then_over_sentences(make_trainer):
    trainer = make_trainer([record("the screen", "screen"), record("the the the the")])
    # Every token gets O with probability 1/2, and B and I with 1/4.
    torch.nn.init.zeros_(trainer.model.classifier.weight)
    trainer.model.classifier.bias.data = torch.tensor([math.log(2), 0, 0])
    first, second = (math.log(2) + math.log(4)) / 2, math.log(2)
    assert trainer.train().training_loss == pytest.approx((first + second) / 2)


@pytest.mark.parametrize("micro_batch_tokens", [None, 20, 1])
def test_training_gives_the_weights_of_a_plain_loop(make_trainer, encoder, micro_batch_tokens):
    settings = {"max_steps": 3, "lr_scheduler_type": "constant", "max_grad_norm": 0, "adam_epsilon": 1e-4}
    trainer = make_trainer(args=settings, head_learning_rate=0.05, micro_batch_tokens=micro_batch_tokens)
    trainer.train()

    plain = load_with_new_head(encoder, TAGS, seed=0)
    groups = [{"params": plain.bert.parameters()}, {"params": plain.classifier.parameters(), "lr": 0.05}]
    optimizer = torch.optim.Adam(groups, lr=5e-3, eps=1e-4)
    for _ in range(3):
        optimizer.zero_grad()
        plain_loss(plain, trainer.processing_class).backward()
        optimizer.step()
    torch.testing.assert_close(trainer.model.state_dict(), plain.state_dict(), atol=2e-5, rtol=1e-4)


def test_the_callers_own_optimizer_trains_the_word_embeddings(encoder, tmp_path):
    model = load_with_new_head(encoder, TAGS, seed=0)
    before = model.get_input_embeddings().weight.clone()
    data = {"train_dataset": dataset(RECORDS), "processing_class": load_tokenizer(encoder)}
    optimizers = (torch.optim.SGD(model.parameters(), lr=1.0), None)
    TaggerTrainer(model=model, args=arguments(tmp_path, max_steps=1), optimizers=optimizers, **data).train()
    assert not torch.equal(model.get_input_embeddings().weight, before)


def test_training_a_second_time_trains_the_word_embeddings_again(make_trainer):
    trainer = make_trainer()
    trainer.train()
    before = trainer.model.get_input_embeddings().weight.clone()
    trainer.train()
    assert not torch.equal(trainer.model.get_input_embeddings().weight, before)


def test_joined_sentences_keep_their_tags_and_their_weight(make_trainer):
    trainer = make_trainer(join_probability=1)
    joined = trainer.make_examples(trainer.train_dataset, random.Random(0))
    assert len(joined) < len(RECORDS)
    assert sum(sum(example["weights"]) for example in joined) == pytest.approx(len(RECORDS))
    tokens = [each for example in joined for each in zip(*example.values(), strict=True)]
    tagged = trainer.processing_class.decode([token for token, label, weight in tokens if label and weight])
    assert tagged == "battery life screen keyboard trackpad"


def test_a_review_longer_than_the_encoder_is_learnt_to_its_end(make_trainer):
    trainer = make_trainer([record("it is very good " * 200 + "and so is the screen", "screen")])
    assert max(len(row["input_ids"]) for row in trainer.train_dataset) <= 510
    assert trainer.train_dataset[-1]["labels"][-1] == TAGS.index("B-ASPECT")


def test_a_loss_of_nan_stops_training_with_advice(make_trainer):
    trainer = make_trainer(args={"max_steps": 20, "learning_rate": 1e30, "max_grad_norm": 0})
    with pytest.raises(PSTError, match=r"loss became (nan|inf).*Lower --learning_rate"):
        trainer.train()


def limit_memory(model, positions):
    def refuse(module, args, kwargs):
        if kwargs["input_ids"].numel() > positions:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.register_forward_pre_hook(refuse, with_kwargs=True)


def test_running_out_of_memory_shrinks_the_micro_batch_and_keeps_the_step(make_trainer, caplog):
    roomy = make_trainer(args={"optim": "sgd"})
    roomy.train()
    cramped = make_trainer(args={"optim": "sgd"})
    limit_memory(cramped.model, max(len(row["input_ids"]) for row in cramped.train_dataset) + 2)
    cramped.train()
    assert "Out of memory" in caplog.text
    torch.testing.assert_close(cramped.model.state_dict(), roomy.model.state_dict())


def test_memory_too_small_for_one_sentence_is_an_error(make_trainer):
    trainer = make_trainer()
    limit_memory(trainer.model, 2)
    with pytest.raises(PSTError, match="ran out of memory"):
        trainer.train()


def test_fast_dropout_drops_its_share_by_its_own_seed_and_keeps_the_mean():
    ones = torch.ones(100_000)
    torchs_generator = torch.get_rng_state()
    with FastDropout(seed=0):
        dropped, resting = torch.nn.Dropout(0.1)(ones), torch.nn.Dropout(0.1).eval()(ones)
    assert torch.equal(torch.get_rng_state(), torchs_generator), "stock dropout would have drawn from it"
    for seed in (0, 1):
        with FastDropout(seed):
            assert torch.equal(torch.nn.Dropout(0.1)(ones), dropped) == (seed == 0)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert (dropped == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert torch.equal(resting, ones)


def test_the_discriminator_reads_the_papers_question_and_has_a_binary_loss(encoder, tmp_path):
    text, tokenizer = "The screen is good.", load_tokenizer(encoder)
    right, wrong = make_term(text, 4, 10), make_term(text, 0, 10)
    model = load_with_new_head(encoder, ["RIGHT"], seed=0)
    torch.nn.init.normal_(model.classifier.weight)
    questions = [f'Is " {term["text"]} " an aspect term in the sentence ?' for term in (right, wrong)]
    plain = model(**tokenizer([text] * 2, questions, padding=True, return_tensors="pt")).logits[:, 0, 0].sigmoid()
    assert Discriminator(model, tokenizer)([text], [[right, wrong]])[0] == pytest.approx(plain.tolist(), abs=1e-6)

    candidates = [{"text": text, "term": right, "negatives": [{**wrong, "rule": "E1"}]}]
    args = arguments(tmp_path, max_steps=1, disable_tqdm=True)
    trainer = DiscriminatorTrainer(model=model, args=args, train_dataset=candidates, processing_class=tokenizer)
    expected = -(plain[0].log() + (1 - plain[1]).log()).item() / 2
    assert trainer.train().training_loss == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("all_negatives", "weights"), [(False, [1, 1]), (True, [2, 1, 0.5, 0.5])])
def test_the_discriminators_classes_weigh_the_same_and_so_do_the_rules(all_negatives, weights):
    text = "the black keyboard of this notebook is a joy"
    spans = {"keyboard": "E1", "notebook": "E3", "joy": "E3"}
    negatives = [{**record(text, span)["terms"][0], "rule": rule} for span, rule in spans.items()]
    candidate = {"text": text, "term": record(text, "black keyboard")["terms"][0], "negatives": negatives}
    rows = balanced_rows([candidate], all_negatives)
    assert [row["weight"] for row in rows] == pytest.approx(weights)
    assert [span["text"] for row in rows if not row["label"] for rule in row["choices"] for span in rule] == list(
        spans
    )


def test_an_encoder_with_berts_old_names_resumes_to_the_unbroken_weights(encoder, tmp_path):
    old = shutil.copytree(encoder, tmp_path / "old")
    weights = load_file(old / "model.safetensors")
    renamed = {name.replace("LayerNorm.weight", "LayerNorm.gamma"): each for name, each in weights.items()}
    save_file(renamed, old / "model.safetensors", metadata={"format": "pt"})

    def train(checkpoint):
        model = load_with_new_head(str(old), TAGS, seed=0)
        args = arguments(tmp_path, max_steps=4, save_strategy="steps", save_steps=2, disable_tqdm=True)
        data = {"train_dataset": dataset(RECORDS), "processing_class": load_tokenizer(encoder)}
        TaggerTrainer(model=model, args=args, **data).train(resume_from_checkpoint=checkpoint)
        return model.state_dict()

    torch.testing.assert_close(train(None), train(str(tmp_path / "checkpoint-2")), atol=0, rtol=0)
