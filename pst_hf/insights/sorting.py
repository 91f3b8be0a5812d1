"""Sorting the mentions of a corpus into topics, and on request into themes, with the models that this takes."""

import logging
from collections.abc import Mapping, Sequence

from pst_hf.insights.reviews import Corpus
from pst_hf.insights.settings import Settings
from pst_hf.insights.topics import gather
from pst_hf.text.language import identify_language, is_english
from pst_hf.utils import distributed

logger = logging.getLogger(__name__)

ENGLISH_EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDINGS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Groups = Mapping[str, Sequence[str]]


def sort_by_spelling(corpus: Corpus, groups: Groups, exclude: Sequence[str]) -> None:
    """Give each mention a topic, which also stands for its theme."""
    _set_topics(corpus, gather(corpus.spellings(), groups, exclude))


def sort_by_meaning(
    corpus: Corpus, groups: Groups, exclude: Sequence[str], given: Groups, settings: Settings
) -> list[str]:
    """Give each mention a topic and a theme, add the clauses that name no term, and return the themes' names."""
    # A summary without themes does not wait for these.
    import torch

    from pst_hf.inference.clause_sentiment import ClauseSentiment
    from pst_hf.insights.clause_polarity import judge_clauses
    from pst_hf.insights.embedding import Embedder
    from pst_hf.insights.themes import Themer
    from pst_hf.methods.auto import SENTIMENT_TEACHER
    from pst_hf.models.cpu import has_bf16
    from pst_hf.utils.host import as_guest

    with as_guest():
        distributed.use_threads(settings.num_threads or distributed.num_threads())
        device = distributed.device(settings.use_cpu)
        has_polarity = any(mention.polarity for mention in corpus.mentions)
        in_english = is_english(identify_language(review.text for review in corpus.reviews) or "en")
        model = settings.embedding_model or (ENGLISH_EMBEDDINGS if in_english else MULTILINGUAL_EMBEDDINGS)
        judge = settings.sentiment_model or (SENTIMENT_TEACHER if in_english else None)
        logger.info(f"Sorting the terms into themes with {model}.")
        themer = Themer(corpus, Embedder(model, device), given)
        classifier = ClauseSentiment(judge, device) if judge and has_polarity else None
        _set_topics(corpus, themer.gather_topics(groups, exclude))
        names = themer.place_topics(list(groups))
        clauses = themer.find_clauses()
        if clauses.mentions and has_polarity:
            with torch.autocast("cpu", torch.bfloat16, enabled=has_bf16()):
                judge_clauses(clauses, themer.examples, corpus.reviews, classifier)
    corpus.mentions += clauses.mentions
    return names


def _set_topics(corpus: Corpus, topics: Groups) -> None:
    """Name each mention's topic, and drop those that have none because they are excluded."""
    topic_of = {key: topic for topic, keys in topics.items() for key in keys}
    corpus.mentions = [mention for mention in corpus.mentions if mention.key in topic_of]
    for mention in corpus.mentions:
        mention.topic = mention.theme = topic_of[mention.key]
