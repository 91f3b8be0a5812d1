"""The functions that `Dataset.map` (batched) and `Dataset.filter` call between trainings, and their data sets."""

from datasets import Dataset

from pst_hf.data.files.source import Data
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.pool import build_pool
from pst_hf.data.reviews.raw import read_rows
from pst_hf.stages.curriculum import (
    Difficulty,
    cut_curriculum,
    mean_absolute_logit,
    mean_top_logit,
    score_difficulty,
    subset_sizes,
)
from pst_hf.stages.negatives import NEGATIVE_RULES, NegativeRule, PosTagger, Sentence, make_candidates
from pst_hf.stages.pseudo_labels import Filter, all_terms_accepted, judge_terms, pseudo_label, soft_label
from pst_hf.text.language import load_pos_tagger
from pst_hf.text.spans import bare_record, without_surrogates


def read_records(data: Data) -> Dataset:
    """Read labelled data, in any layout that `pst-hf convert` reads, as `text` and `terms` without polarities."""
    records = read_labelled(data).records
    return Dataset.from_list([bare_record(without_surrogates(each["text"]), each["terms"]) for each in records])


def read_pool(data: Data, size: int = 10_000, seed: int = 42, language: str = "en") -> Dataset:
    """Split raw reviews into sentences, and sample `size` distinct ones as the column `text`."""
    texts = (row.text for row in read_rows(data))
    return Dataset.from_dict({"text": build_pool(texts, size=size, seed=seed, language=language).sentences})
