"""Loads what every run needs, once, in the server that `victim` forks its processes from."""

import gc

import transformers.models.bert.modeling_bert  # noqa: F401

import pst_hf.trainer
from tests.tiny import sample_data

pst_hf.trainer.load_pos_tagger(sample_data().language)
gc.freeze()
