"""Changing a model's layers: cutting or freezing the lowest, carrying the head over, and trimming the embeddings."""

import json
from collections.abc import Sequence

import torch
from tokenizers import Tokenizer
from tokenizers.models import Unigram
from torch import nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from pst_hf.text.cleaning import plain_text
from pst_hf.text.spans import without_surrogates
from pst_hf.text.tags import TagScheme, tags_among

# These first ids never move, so the special tokens that a config or a template names by number stay right.
FIXED_IDS = 8


def can_be_cut(model: PreTrainedModel) -> bool:
    return hasattr(model.config, "num_hidden_layers") and _stack(model) is not None


def keep_lowest(model: PreTrainedModel, count: int) -> None:
    if stack := _stack(model):
        del stack[count:]
        model.config.num_hidden_layers = len(stack)
        if getattr(model.config, "layer_types", None):
            model.config.layer_types = model.config.layer_types[:count]


def freeze_lowest(model: PreTrainedModel, count: int) -> None:
    """Stop training the embeddings and this many layers."""
    if stack := _stack(model):
        for part in (getattr(model.base_model, "embeddings", model.get_input_embeddings()), *stack[:count]):
            part.requires_grad_(False)


def _stack(model: PreTrainedModel) -> nn.ModuleList | None:
    """Find the encoder's layers. A model that shares one layer, as ALBERT does, has no stack and stays whole."""
    depth = model.config.num_hidden_layers
    return next((each for each in model.modules() if isinstance(each, nn.ModuleList) and len(each) == depth), None)


def carry_head_over(model: PreTrainedModel, tags: Sequence[str], polarities: Sequence[str]) -> None:
    """Give the model these tags. Each starts as the mean of the old tags that have its prefix and its polarity.

    The biases are shifted so that a token is about as likely to be in a term as it was. Outputs for clauses are
    dropped, since no run's labels would keep them true.
    """
    config, head = model.config, model.classifier
    outputs = [config.id2label[index] for index in range(config.num_labels)]
    old = TagScheme(tags_among(outputs), getattr(config, "polarities", ()))
    new = TagScheme(tags, polarities)
    same_prefix = torch.tensor([[ours[0] == theirs[0] for theirs in old.names] for ours in new.names])
    same_polarity = [[ours in ("", theirs) for theirs in old.tag_polarities] for ours in new.tag_polarities]
    sources = (same_prefix & torch.tensor(same_polarity)).to(head.weight)
    shares = sources / sources.sum(dim=1, keepdim=True)
    copies = (sources / sources.sum(dim=0).clamp(min=1)).sum(dim=1)
    head.weight = nn.Parameter((shares @ head.weight[: len(old.names)]).detach())
    head.bias = nn.Parameter((shares @ head.bias[: len(old.names)] + copies.log()).detach())
    config.id2label, config.label2id = dict(enumerate(tags)), {tag: index for index, tag in enumerate(tags)}
    head.out_features = model.num_labels = len(tags)
    vars(config).pop("polarities", None)
    if polarities:
        config.polarities = list(polarities)


def can_be_trimmed(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Tell whether this is a SentencePiece tokenizer, which splits a word anew into whatever pieces it has left."""
    numbered = [tokenizer.pad_token_id, tokenizer.unk_token_id, *tokenizer("")["input_ids"]]
    return isinstance(tokenizer.backend_tokenizer.model, Unigram) and max(filter(None, numbered)) < FIXED_IDS


def trim_vocabulary(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, texts: Sequence[str], size: int
) -> PreTrainedTokenizerBase:
    """Cut the model's embeddings to `size` pieces, and return its new tokenizer. It reads `texts` as it did.

    The pieces of `texts` and all single characters are kept even if they are more, so any word can still be spelt.
    """
    content = json.loads(tokenizer.backend_tokenizer.to_str())
    pieces = content["model"]["vocab"]
    kept = _choose_pieces(pieces, tokenizer, texts, size)
    content["model"]["vocab"] = [pieces[old] for old in kept if old < len(pieces)]
    for token in content["added_tokens"]:
        token["id"] = kept.index(token["id"])
    with torch.no_grad():
        weight = model.get_input_embeddings().weight
        weight[: len(kept)] = weight[kept]
    model.resize_token_embeddings(len(kept))
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(json.dumps(content)),
        model_max_length=tokenizer.model_max_length,
        model_input_names=tokenizer.model_input_names,
        **tokenizer.special_tokens_map,
    )


def _choose_pieces(
    pieces: Sequence[tuple[str, float]], tokenizer: PreTrainedTokenizerBase, texts: Sequence[str], size: int
) -> list[int]:
    """Return the ids to keep, in order. Spare room goes to the commonest pieces that are spelt as the texts are."""
    # The stock pipeline reads a text as it is, and our extraction reads it without markup.
    read = {without_surrogates(form) for text in texts for form in (text, plain_text(text).text)}
    encodings = tokenizer.backend_tokenizer.encode_batch(list(read), add_special_tokens=False)
    needed = {*range(FIXED_IDS), *tokenizer.added_tokens_decoder, *(id_ for each in encodings for id_ in each.ids)}
    needed |= {id_ for id_, (piece, _) in enumerate(pieces) if len(piece) == 1}
    familiar = {run for each in encodings for run in _runs_of_letters("".join(each.tokens))}

    def foreignness(id_: int) -> tuple[int, float]:
        piece, log_probability = pieces[id_]
        return sum(run not in familiar for run in _runs_of_letters(piece)), -log_probability

    spare = sorted((id_ for id_ in range(len(pieces)) if id_ not in needed), key=foreignness)
    return sorted([*needed, *spare[: max(0, size - len(needed))]])


def _runs_of_letters(text: str) -> list[str]:
    """List a text's characters, which tell its script, and its runs of three, which tell its language."""
    return [*text, *(text[start : start + 3] for start in range(len(text) - 2))]
