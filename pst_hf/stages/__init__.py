"""The functions that `Dataset.map` (batched) and `Dataset.filter` call between trainings."""

from pst_hf.stages.curriculum import (
    cut_curriculum,
    mean_absolute_logit,
    mean_top_logit,
    score_difficulty,
    subset_sizes,
)
from pst_hf.stages.negatives import NEGATIVE_RULES, Sentence, make_candidates
from pst_hf.stages.pseudo_labels import all_terms_accepted, judge_terms, pseudo_label, soft_label
from pst_hf.stages.reading import read_pool, read_records
from pst_hf.text.language import load_pos_tagger

__all__ = [
    "NEGATIVE_RULES",
    "Sentence",
    "all_terms_accepted",
    "cut_curriculum",
    "judge_terms",
    "load_pos_tagger",
    "make_candidates",
    "mean_absolute_logit",
    "mean_top_logit",
    "pseudo_label",
    "read_pool",
    "read_records",
    "score_difficulty",
    "soft_label",
    "subset_sizes",
]
