"""Training an encoder on passages, for terms, their polarities and clauses at once."""

import random
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional
from transformers import PreTrainedModel, Trainer, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

from builtin.passages import (
    BEGIN,
    CLAUSE,
    CLAUSE_WEIGHT,
    GENERAL,
    GENERAL_WEIGHT,
    INSIDE,
    OUTPUTS,
    OUTSIDE,
    POLARITY,
    POLARITY_WEIGHT,
    START,
    START_WEIGHT,
    TAG,
    TAG_WEIGHT,
    Passage,
)
from pst_hf.inference.torch_backend import window_tokenizer
from pst_hf.inference.windows import WindowTokenizer
from pst_hf.models.loading import load_tokenizer, load_with_new_head
from pst_hf.text.tags import word_of_each_token
from pst_hf.training.collator import pack, packed_inputs

OTHER_WORDS_WEIGHT = 0.08
SMOOTHING = 0.04


class Encoder(NamedTuple):
    """A Hub encoder, and how its layers above the frozen ones are trained: whole, or by an adapter of this rank."""

    name: str
    revision: str
    learning_rate: float
    batch_tokens: int
    rank: int | None = None
    frozen_layers: int = 0
    # The share of the tokens that are hidden, so that text which is shown several times is not learnt by heart.
    masking: float = 0.0
    # Whether the likeliest tag alone must be right, as the stock pipeline needs.
    hardened: bool = False
    # The share in the loss of a word's tokens agreeing, for a tokenizer whose words the pipeline cannot keep whole.
    word_agreement: float = 0.0
    # A stock head takes a word with a sure polarity for a term, so real labels bring in their own rule for terms.
    # A steady stage undoes that: every word has a polarity, and none is quite sure. A model's last stage must be one.
    steady: bool = True
    # The share of the tags in the loss. Every word teaches a clause and few teach a term, so last stages raise it.
    tag_share: float = 1.0


class Tokenized(NamedTuple):
    ids: list[int]
    targets: np.ndarray
    weights: np.ndarray
    continues_word: np.ndarray


class LowRank(nn.Module):
    """A frozen linear layer plus a trained product of two thin matrices."""

    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Parameter(torch.randn(rank, base.in_features) / base.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(base.out_features, rank))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.base(x) + functional.linear(functional.linear(x, self.down), self.up)


def load(encoder: Encoder, stage: Path | None = None) -> tuple[PreTrainedModel, WindowTokenizer]:
    """Load the encoder under the training head, with what a finished stage has learnt."""
    model = load_with_new_head(encoder.name, [str(index) for index in range(OUTPUTS)], 0, revision=encoder.revision)
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0
    # The word embeddings are most of a small encoder, and would not fit in the package.
    model.get_input_embeddings().requires_grad_(False)
    if encoder.rank:
        model.base_model.requires_grad_(False)
        for layer in model.base_model.encoder.layer[encoder.frozen_layers :]:
            for name, module in list(layer.named_modules()):
                if isinstance(module, nn.Linear):
                    layer.set_submodule(name, LowRank(module, encoder.rank))
    elif encoder.frozen_layers:
        model.base_model.embeddings.requires_grad_(False)
        model.base_model.encoder.layer[: encoder.frozen_layers].requires_grad_(False)
    if stage:
        model.load_state_dict(load_file(stage / "trained.safetensors"), strict=False)
    return model, window_tokenizer(load_tokenizer(encoder.name, encoder.revision))


def tokenize(passages: Sequence[Passage], tokenizer: WindowTokenizer) -> list[Tokenized]:
    """Give each token its word's targets. Only a word's first token can begin a term or a clause."""
    examples = []
    for passage, (ids, offsets) in zip(passages, tokenizer.tokenize([each.text for each in passages]), strict=True):
        if not 0 < len(ids) <= tokenizer.max_content_length:
            continue
        words = np.array(word_of_each_token(passage.words.tolist(), offsets))
        targets, weights = passage.targets[words], passage.weights[words]
        later = np.diff(words, prepend=-1) == 0
        targets[later, INSIDE] += targets[later, BEGIN]
        targets[later, BEGIN] = targets[later, START] = weights[later, START_WEIGHT] = 0
        around = (len(tokenizer.prefix), len(tokenizer.suffix))
        rows = (np.pad(each, [around, *[(0, 0)] * (each.ndim - 1)]) for each in (targets, weights, later))
        examples.append(Tokenized(tokenizer.with_special_tokens(ids), *rows))
    return examples


def passage_loss(
    encoder: Encoder, logits: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor, continues_word: torch.Tensor
) -> torch.Tensor:
    """Sum the losses of all tokens."""
    weight = weights.split(1, dim=-1)
    polarity, clause = logits[..., POLARITY].log_softmax(-1), logits[..., CLAUSE].log_softmax(-1)
    # Where several polarities of a clause are right, the model keeps its own choice among them.
    own_choice = functional.normalize(targets[..., CLAUSE] * clause.detach().exp(), p=1, dim=-1)
    is_open = targets[..., CLAUSE].sum(-1, keepdim=True) > 1.5
    wanted_clause = torch.where(is_open, own_choice, targets[..., CLAUSE]) * weight[CLAUSE_WEIGHT]
    wanted_polarity = targets[..., POLARITY] * weight[POLARITY_WEIGHT]
    # A shipped tag's logit is the sum of its boundary's and its polarity's.
    shift = (torch.amax if encoder.hardened else torch.logsumexp)(logits[..., POLARITY], -1, keepdim=True)
    if encoder.steady:
        shift = shift.detach()
        as_polarity = wanted_clause[..., :3] + wanted_clause[..., 3:] * logits.new_tensor([1, 0, 0])
        wanted_polarity = wanted_polarity + OTHER_WORDS_WEIGHT * (1 - weight[POLARITY_WEIGHT]) * as_polarity
        wanted_polarity = torch.lerp(wanted_polarity, wanted_polarity.mean(-1, keepdim=True), SMOOTHING)
    tags = (logits[..., TAG] + shift * logits.new_tensor([0, 1, 1])).log_softmax(-1)
    yes_or_no = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    losses = (
        -encoder.tag_share * targets[..., TAG] * weight[TAG_WEIGHT] * tags,
        -1.5 * wanted_polarity * polarity,  # terms are few among the words
        -0.5 * wanted_clause * clause,
        0.5 * weight[START_WEIGHT] * yes_or_no[..., START],
        0.15 * weight[GENERAL_WEIGHT] * yes_or_no[..., GENERAL],
        # The stock pipeline splits a term whose tokens differ in polarity, and a word whose tokens differ in tag.
        4.0 * encoder.hardened * polarity.exp().diff(dim=1).square() * targets[:, 1:, INSIDE, None],
        encoder.word_agreement * tags[..., OUTSIDE].exp().diff(dim=1).square() * continues_word[:, 1:],
    )
    return torch.stack([loss.sum() for loss in losses]).sum()


class PassageTrainer(Trainer):
    """Each example is a whole batch, which the collator packs into rows."""

    def __init__(self, encoder: Encoder, model: PreTrainedModel, mask_id: int, **arguments: Any) -> None:
        super().__init__(model, data_collator=self._collate, **arguments)
        self.model_accepts_loss_kwargs = False
        self.encoder, self.mask_id = encoder, mask_id

    def _collate(self, batches: list[list[Tokenized]]) -> dict[str, Any]:
        (batch,) = batches
        rows = [[batch[index] for index in row] for row in pack([len(example.ids) for example in batch])]
        lengths = [[len(example.ids) for example in row] for row in rows]
        inputs = packed_inputs(self.model.config, lengths, max(map(sum, lengths)))
        for name, field in zip(("input_ids", *Tokenized._fields[1:]), Tokenized._fields, strict=True):
            joined = [torch.from_numpy(np.concatenate([getattr(each, field) for each in row])) for row in rows]
            inputs[name] = nn.utils.rnn.pad_sequence(joined, batch_first=True)
        hidden = (torch.rand(inputs["input_ids"].shape) < self.encoder.masking) & inputs["weights"].any(-1)
        inputs["input_ids"][hidden] = self.mask_id
        return inputs

    def compute_loss(self, model: PreTrainedModel, inputs: dict[str, Any], *_: Any, **__: Any) -> torch.Tensor:
        wanted = [inputs.pop(name) for name in Tokenized._fields[1:]]
        return passage_loss(self.encoder, model(**inputs).logits, *wanted) / self.encoder.batch_tokens


def train(encoder: Encoder, passages: Sequence[Passage], folder: Path, start: Path | None = None) -> None:
    """Train for one pass over the passages, going on from the stage `start`. An interrupted stage resumes."""
    model, tokenizer = load(encoder, start)
    examples = tokenize(passages, tokenizer)
    random.Random(0).shuffle(examples)
    # Long texts go together, since a row is as wide as the longest in its batch.
    examples.sort(key=lambda example: int(np.searchsorted([64, 128, 192, 256, 320, 384], len(example.ids))))
    batch_of = np.cumsum([len(example.ids) for example in examples]) // encoder.batch_tokens
    batches: dict[int, list[Tokenized]] = {}
    for index, example in zip(batch_of.tolist(), examples, strict=True):
        batches.setdefault(index, []).append(example)
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    groups: list[dict[str, Any]] = [
        {"params": [weight for name, weight in trained.items() if "classifier" not in name]},
        {"params": list(model.classifier.parameters()), "lr": 2e-3},
    ]
    arguments = TrainingArguments(
        folder / "checkpoints",
        per_device_train_batch_size=1,
        num_train_epochs=1,
        warmup_steps=0.06,
        save_steps=200,
        save_total_limit=1,
        logging_steps=50,
        disable_tqdm=True,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        report_to="none",
    )
    optimizer = torch.optim.AdamW(groups, encoder.learning_rate, betas=(0.9, 0.98), weight_decay=0, fused=True)
    mask_id = load_tokenizer(encoder.name, encoder.revision).mask_token_id
    trainer = PassageTrainer(
        encoder, model, mask_id, args=arguments, train_dataset=list(batches.values()), optimizers=(optimizer, None)
    )
    print(f"{folder.name}: {len(batches)} steps of {encoder.batch_tokens} tokens", flush=True)
    trainer.train(resume_from_checkpoint=get_last_checkpoint(arguments.output_dir))
    save_file({name: weight.detach().cpu() for name, weight in trained.items()}, folder / "trained.safetensors")
    shutil.rmtree(folder / "checkpoints")
