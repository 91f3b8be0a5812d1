"""A rough forecast of a run's time, from a second of prediction on this machine."""

from collections.abc import Sequence
from itertools import accumulate

import torch

from pst_hf import distributed
from pst_hf.data.run_data import RunData
from pst_hf.inference.encoding import TextEncoder
from pst_hf.inference.torch_backend import text_encoder
from pst_hf.plan import Plan, is_wide
from pst_hf.run.encoder import Encoder
from pst_hf.training.arguments import uses_bf16

# Training on a token costs this many of the probe's predictions of it. Fitted to whole runs on a CPU.
TRAINING_COST = 3.0
BF16_TRAINING_COST = 1.7
# No gradient goes through a third of the layers.
FROZEN_COST_SHARE = 0.8
# The language-model head, and the whole table of embeddings, are trained too.
POST_TRAINING_COST = 2.0
QUESTION_TOKENS = 14
ROWS_FOR_A_TERM = {"sample": 2, "all": 6}
KEPT_SHARE = 0.85


def predicted_seconds(
    plan: Plan, data: RunData, encoder: Encoder, teachers: Sequence[Encoder], device: torch.device
) -> float:
    cost = BF16_TRAINING_COST if device.type == "cpu" and uses_bf16(plan, device) else TRAINING_COST
    seconds = _own_tokens(plan, data, text_encoder(encoder.tokenizer), cost) * encoder.seconds_per_token
    for name, teacher in zip(plan.teacher_stages, teachers, strict=True):
        tokenizer = text_encoder(teacher.tokenizer)
        rows, row_tokens = _windows(tokenizer, [record["text"] for record in data.train])
        stage, share = plan.stages[name], FROZEN_COST_SHARE if is_wide(teacher.hidden_size) else 1
        trained = stage.steps(rows) * min(rows, stage.total_batch_size)
        tokens = (trained * cost * share + len(data.validation)) * row_tokens
        tokens += plan.round_sizes(len(data.pool))[0] * _pool_tokens(tokenizer, data)
        seconds += tokens * teacher.seconds_per_token
    return seconds / distributed.process_count()


def _own_tokens(plan: Plan, data: RunData, encoder: TextEncoder, cost: float) -> float:
    """The work of the run's own encoder, in tokens predicted."""
    texts = [record["text"] for record in data.train]
    rows, row_tokens = _windows(encoder, texts)
    pool_tokens = _pool_tokens(encoder, data)
    terms = sum(len(record["terms"]) for record in data.train)

    def training(stage: str, rows: float, tokens: float, steps: int | None = None) -> float:
        settings, count = plan.stages[stage], max(1, round(rows))
        return (steps or settings.steps(count)) * min(count, settings.total_batch_size) * tokens * cost

    def discriminator(number: int, kept: float) -> float:
        gold_rows = ROWS_FOR_A_TERM[plan.discriminator_negatives] * terms
        count = round(gold_rows * (1 + kept / rows))
        steps = plan.discriminator_steps(number, gold_rows, count)
        return training("discriminator", count, 1.2 * row_tokens + QUESTION_TOKENS, steps) if steps else 0

    work = training("baseline", rows, row_tokens) + len(data.test) * row_tokens * 8
    if plan.post_train:
        work += POST_TRAINING_COST * training("post_training", len(data.pool), pool_tokens)
    if plan.train_on_validation:
        every = round(rows * (1 + len(data.validation) / len(data.train)))
        work += training("finetune", every, row_tokens, plan.last_finetune_steps(every))
    if not plan.num_rounds:
        return work
    offered = plan.round_sizes(len(data.pool))
    if plan.method == "distill":
        gold = rows * plan.gold_repeats(len(data.train), offered[0])
        work += len(offered) * training("finetune", rows, row_tokens, plan.student_finetune_steps(rows))
        return work + sum(size * pool_tokens + training("student", size + gold, pool_tokens) for size in offered)
    share = KEPT_SHARE if plan.uses_discriminator else 1
    kept = [share * size for size in (accumulate(offered) if plan.progressive else offered)]
    work += (sum(offered) + len(data.pool)) * pool_tokens
    for size in kept:
        steps = plan.finetune_steps(terms, round(terms * size / rows), rows)
        work += {
            "pretrain_finetune": training("pretrain", size, pool_tokens)
            + training("finetune", rows, row_tokens, steps),
            "joint": training("baseline", rows + size, pool_tokens),
            "pretrain_only": training("pretrain", size, pool_tokens),
        }[plan.tagger_retraining]
    if plan.uses_discriminator:
        work += sum(discriminator(number, size) for number, size in enumerate([0, *kept[:-1]]))
        work += sum(offered) * terms / rows * (pool_tokens + QUESTION_TOKENS)
    return work


def _pool_tokens(encoder: TextEncoder, data: RunData) -> float:
    return _windows(encoder, data.pool[:500])[1]


def _windows(encoder: TextEncoder, texts: Sequence[str]) -> tuple[int, float]:
    """The number of training rows that the texts make, and their mean length."""
    tokenized = zip(texts, encoder.tokenize(texts), strict=True)
    lengths = [
        each.end - each.start + 2 for text, tokens in tokenized for each in encoder.windows(text, tokens.offsets)
    ]
    return max(1, len(lengths)), sum(lengths) / max(1, len(lengths))
