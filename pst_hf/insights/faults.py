"""Telling what went wrong in a clause, which its embedding alone does badly.

An embedding goes by the setting: "the driver was rude" lies nearer to "the driver was late" than to "such a nasty
receptionist". So a small network reads from the embedding which of about a hundred common faults a clause tells of,
or that it makes no point at all. recipes/faults trains one for each default embedding model.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.special import softmax

from pst_hf.insights.remarks import NEGATIVE, POSITIVE, Meaning
from pst_hf.insights.vectors import Embed, neighbours_mean, unit

# The network's first outputs: no point, praise, and a fault that is none of the common ones, which follow.
NO_POINT, PRAISE, UNCOMMON = range(3)
# The nearest clauses of the same file have this share of the vote.
NEIGHBOURS, NEAR, NEIGHBOURS_SHARE = 10, 0.5, 0.4
# Without a network, the reader alone tells which clauses make a point.
UNKNOWN_CHANCE = 0.75
# How much a sure fault counts beside the wording.
FAULT_WEIGHT = 1.1
# A clause that is nearer than this to its fault's plainest statement has only lost its details.
PLAIN_ENOUGH = 0.65
# A small chance is noise. The others are flattened, so that a clause with two faults stays near both.
NOISE, FLATTENING = 0.04, 0.6


def weights_file(embedding_model: str) -> Path:
    return Path(__file__).with_name("weights") / f"{embedding_model.replace('/', '--')}.safetensors"


def read_gists(gists: Sequence[str], embed: Embed, embedding_model: str, polarity: str) -> list[Meaning]:
    """Give the meanings of clauses of one polarity.

    Praise, requests and uncommon faults go by their wording alone, and so does everything with a model of the user's.
    """
    vectors = embed(gists)
    if not (file := weights_file(embedding_model)).is_file() or not gists:
        return [Meaning(vector, UNKNOWN_CHANCE) for vector in vectors]
    weights = {name: each.astype(np.float32) for name, each in load_file(file).items()}
    hidden = (vectors @ weights["hidden"] + weights["hidden_bias"]).clip(min=0)
    own = softmax(vectors @ weights["direct"] + hidden @ weights["output"] + weights["bias"], axis=1)
    chances = (1 - NEIGHBOURS_SHARE) * own + NEIGHBOURS_SHARE * neighbours_mean(vectors, own, NEIGHBOURS, NEAR)
    points = slice(PRAISE, UNCOMMON) if polarity == POSITIVE else slice(UNCOMMON, None)
    makes_a_point, plainness = chances[:, points].sum(axis=1), own[:, points].sum(axis=1)
    if polarity != NEGATIVE:
        return list(map(Meaning, vectors, makes_a_point, plainness))
    faults = chances[:, UNCOMMON + 1 :] / makes_a_point[:, None].clip(min=1e-6)
    extended = unit(np.hstack([vectors, FAULT_WEIGHT * (faults - NOISE).clip(min=0) ** FLATTENING]))
    plainness += (faults * (vectors @ weights["statements"].T).clip(max=PLAIN_ENOUGH)).sum(axis=1)
    return list(map(Meaning, extended, makes_a_point, plainness))
