"""A rough forecast of a run's time, from a second of prediction on this machine."""

import time
from collections.abc import Sequence
from itertools import accumulate

from pst_hf.data.run_data import RunData
from pst_hf.inference.encoding import TextEncoder
from pst_hf.inference.extractor import Extractor
from pst_hf.plan import Plan

# Training on a token costs this many of the probe's predictions of it. Fitted to whole runs on a CPU.
TRAINING_COST = 3.0
BF16_TRAINING_COST = 1.7
# The language-model head, and the whole table of embeddings, are trained too.
POST_TRAINING_COST = 2.0
QUESTION_TOKENS = 14
ROWS_FOR_A_TERM = {"sample": 2, "all": 6}
KEPT_SHARE = 0.85
PROBE_TEXTS = 48
PROBE_CHARACTERS = 300


def seconds_per_token(extractor: Extractor, texts: Sequence[str]) -> float:
    probe = [text[:PROBE_CHARACTERS] for text in texts[:PROBE_TEXTS]]
    extractor.predict(probe[:8])  # the first call sets up kernels
    started = time.perf_counter()
    tokens = sum(len(prediction.offsets) + 2 for prediction in extractor.predict(probe))
    return (time.perf_counter() - started) / tokens


def predicted_tokens(plan: Plan, data: RunData, encoder: TextEncoder, bf16: bool) -> float:
    """The whole run's work, in tokens predicted."""
    cost = BF16_TRAINING_COST if bf16 else TRAINING_COST
    texts = [record["text"] for record in data.train]
    rows, row_tokens = _windows(encoder, texts)
    pool_tokens = _windows(encoder, data.pool[:500])[1] if data.pool else 0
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
    if not plan.num_rounds:
        return work
    offered = plan.round_sizes(len(data.pool))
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


def _windows(encoder: TextEncoder, texts: Sequence[str]) -> tuple[int, float]:
    """The number of training rows that the texts make, and their mean length."""
    tokenized = zip(texts, encoder.tokenize(texts), strict=True)
    lengths = [
        each.end - each.start + 2 for text, tokens in tokenized for each in encoder.windows(text, tokens.offsets)
    ]
    return max(1, len(lengths)), sum(lengths) / max(1, len(lengths))
