"""Teaching praise from complaint where the labels do not, before any method's baseline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pst_hf.inference.extractor import Extractor
from pst_hf.run.mapping import map_rows
from pst_hf.text.spans import POLARITIES, word_spans
from pst_hf.text.tags import softmax, word_of_each_token

if TYPE_CHECKING:
    from pst_hf.methods.run import Run
    from pst_hf.run.encoders import Trained

# Even a review with the most stars has complaints, and one with the fewest has praise.
LEAST_PRAISE_BY_STARS, MOST_PRAISE_BY_STARS = 0.15, 0.85


def learn_from_the_pool(run: "Run") -> "Run":
    """Train a model on the polarity of the pool's words, and return the run with that as every tagger's start.

    That model then judges every text that a tagger will train on, so that no later stage forgets what it learnt.
    A tagger that knows the starter corpus would forget its terms meanwhile, so it gets the opinions as they are.
    """
    if run.plan.starter:
        return replace(run, praise=_first_opinions(run))
    objective = replace(run.objectives, praise=_first_opinions(run)).polarity_alone()
    model = run.engine.fit("polarity", run.encoder, objective, run.plan.stages["polarity"])
    labelled = [record["text"] for record in (*run.data.train, *run.data.validation)]
    texts = labelled + (run.data.pool if run.plan.num_rounds else [])
    praise = run.engine.column("praise", model, texts, _judge_words, "praise")
    return replace(run, prepared=model, praise=dict(zip(texts, praise, strict=True)))


def keep_starters_polarities(run: "Run", starter: "Trained") -> "Run":
    """Return the run with the starter's opinion of each labelled text that has a term without a polarity.

    Nothing else would teach polarity in those texts, and learning only their boundaries makes it drift.
    """
    labelled = (*run.data.train, *run.data.validation)
    texts = [each["text"] for each in labelled if any(t.get("polarity") not in POLARITIES for t in each["terms"])]
    praise = run.engine.column("praise", starter, texts, _judge_words, "praise") if texts else []
    return replace(run, praise={**dict(zip(texts, praise, strict=True)), **run.praise})


def _first_opinions(run: "Run") -> dict[str, list[float]]:
    """Return for each word of the pool the sentiment teacher's opinion and the stars', multiplied as odds."""
    pool, stars = run.data.pool, run.data.stars
    opinions = {text: [0.5] * len(word_spans(text)) for text in pool if text in stars}
    if run.plan.sentiment_teacher:
        from pst_hf.inference.clause_sentiment import ClauseSentiment

        teacher, rows = ClauseSentiment(run.plan.sentiment_teacher, run.engine.device), [{"text": t} for t in pool]
        key = [teacher.backend.fingerprint, pool]
        found = run.engine.store.rows("clauses", key, lambda: map_rows(teacher, rows, "clauses"))
        opinions = {row["text"]: row["praise"] for row in found}
    for text, share in stars.items():
        prior = LEAST_PRAISE_BY_STARS + share * (MOST_PRAISE_BY_STARS - LEAST_PRAISE_BY_STARS)
        opinions[text] = [round(prior * p / (prior * p + (1 - prior) * (1 - p)), 4) for p in opinions[text]]
    return opinions


def _judge_words(batch: Mapping[str, Any], extractor: Extractor) -> dict[str, list[list[float]]]:
    """Add `praise` to rows with `text`: for each word, the tagger's probability of positive against negative."""
    names, praise = extractor.tag_names, []
    sides = np.array([[name.endswith(side) for side in ("negative", "positive")] for name in names])
    for text, found in zip(batch["text"], extractor.predict(batch["text"]), strict=True):
        logits = found.logits[:, sides.any(axis=1)] if len(found.logits) else np.zeros((1, sides.sum()))
        by_token = softmax(logits.astype(float)) @ sides[sides.any(axis=1), 1]
        praise.append(by_token[word_of_each_token(found.offsets, word_spans(text))].round(4).tolist())
    return {"praise": praise}
