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

__all__ = [
    "NEGATIVE_RULES",
    "Sentence",
    "all_terms_accepted",
    "cut_curriculum",
    "judge_terms",
    "make_candidates",
    "mean_absolute_logit",
    "mean_top_logit",
    "pseudo_label",
    "score_difficulty",
    "soft_label",
    "subset_sizes",
]
