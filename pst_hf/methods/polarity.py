"""Teaching polarity where the labels do not. This precedes the baseline of every method."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pst_hf.inference.extractor import Extractor
from pst_hf.run.encoders import Trained
from pst_hf.run.run import Run
from pst_hf.text.spans import POLARITIES, word_spans
from pst_hf.text.tags import softmax, word_of_each_token

# How likely a word is to be positive in a review with the fewest stars, and in one with the most.
PRIOR_AT_FEWEST_STARS, PRIOR_AT_MOST_STARS = 0.15, 0.85


def learn_polarity(run: Run) -> None:
    """Set `run.positive_probability`, which every later stage learns wherever it has no better label."""
    labelled = [*run.data.train, *run.data.validation]
    if run.plan.learns_polarity_from_pool:
        run.positive_probability = _from_classifier_and_stars(run)
    if run.prepared:
        # Training on terms without a polarity would make the start's polarities drift, so it learns its own.
        texts = [each["text"] for each in labelled if any(t.get("polarity") not in POLARITIES for t in each["terms"])]
        texts += [] if run.objectives.trusts_teachers else run.data.pool
        run.positive_probability = _from_tagger(run, run.prepared, texts) | run.positive_probability
    elif run.plan.learns_polarity_from_pool:
        run.prepared = run.engine.fit("polarity", "polarity", run.encoder, run.objectives.polarity_alone())
        texts = [each["text"] for each in labelled] + (run.data.pool if run.plan.num_rounds else [])
        run.positive_probability = _from_tagger(run, run.prepared, texts)


def _from_classifier_and_stars(run: Run) -> dict[str, list[float]]:
    """Combine, by multiplying odds, what the sentiment teacher and the ratings say of each word of the pool."""
    pool, stars = run.data.pool, run.data.stars
    if run.plan.sentiment_teacher:
        found = dict(zip(pool, run.engine.classify_clauses(run.plan.sentiment_teacher, pool), strict=True))
    else:
        found = {text: [0.5] * len(word_spans(text)) for text in pool if text in stars}
    for text, share in stars.items():
        prior = PRIOR_AT_FEWEST_STARS + share * (PRIOR_AT_MOST_STARS - PRIOR_AT_FEWEST_STARS)
        found[text] = [round(prior * p / (prior * p + (1 - prior) * (1 - p)), 4) for p in found[text]]
    return found


def _from_tagger(run: Run, tagger: Trained, texts: list[str]) -> dict[str, list[float]]:
    return dict(zip(texts, run.engine.column("word-polarity", tagger, texts, _judge_words), strict=True))


def _judge_words(batch: Mapping[str, Any], extractor: Extractor) -> dict[str, list[list[float]]]:
    """Add to rows with `text`, for each word, the tagger's probability of positive against negative."""
    sides = np.array([[name.endswith(side) for side in ("negative", "positive")] for name in extractor.tag_names])
    has_side, column = sides.any(axis=1), []
    for text, found in zip(batch["text"], extractor.predict(batch["text"]), strict=True):
        logits = found.logits[:, has_side] if len(found.logits) else np.zeros((1, sides.sum()))
        by_token = softmax(logits.astype(float)) @ sides[has_side, 1]
        column.append(by_token[word_of_each_token(found.offsets, word_spans(text))].round(4).tolist())
    return {"positive_probability": column}
