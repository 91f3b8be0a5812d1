"""Saving a tokenizer that skips markup and emoji by itself, and that transformers 4 can load too."""

import json
import re
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerBase

from pst_hf.text.cleaning import EMOJI_RULES, TAG_RULES
from pst_hf.utils.files import read_json, write_json, write_text

# The one class that both major versions know, and that takes tokenizer.json as it is. In version 5 the others, such
# as BertTokenizer, build a normalizer of their own.
PORTABLE_CLASS = "PreTrainedTokenizerFast"

# A normalizer cannot compute a replacement, so it gets only the commonest entities.
_ENTITIES = {" ": "nbsp|#160", '"': "quot|#0?34", "'": "apos|#0?39|#x27", "’": "rsquo|#8217", "&": "amp|#0?38"}
_RULES = [*TAG_RULES, *((f"&(?:amp;)?(?:{names});", new) for new, names in _ENTITIES.items()), *EMOJI_RULES]
_STEPS: list[dict[str, Any]] = [
    {"type": "Replace", "pattern": {"Regex": pattern}, "content": new} for pattern, new in _RULES
]


def save_tokenizer(tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """Write the tokenizer's files into `folder`. The tokenizer itself is not changed."""
    tokenizer.save_pretrained(folder)
    content = read_json(folder / "tokenizer.json")
    content["normalizer"] = _cleaning_normalizer(content)
    write_text(folder / "tokenizer.json", json.dumps(content, ensure_ascii=False))  # indenting takes seconds
    config = read_json(folder / "tokenizer_config.json")
    # The portable class would not know which inputs the model takes.
    config |= {"tokenizer_class": PORTABLE_CLASS, "model_input_names": tokenizer.model_input_names}
    if isinstance(config.get("extra_special_tokens"), list):  # version 4 fails on a list under this name
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    write_json(folder / "tokenizer_config.json", config)


def _cleaning_normalizer(content: dict[str, Any]) -> dict[str, Any]:
    """Build a normalizer that cleans the text, and then does what the one in tokenizer.json's `content` does."""
    # `tokenizers` panics if a normalizer erases one of the added tokens.
    added = [token["content"] for token in content["added_tokens"] if token["normalized"]]
    cleaning = [step for step in _STEPS if not any(re.search(step["pattern"]["Regex"], token) for token in added)]
    normalizer = content["normalizer"]
    own = normalizer.get("normalizers", [normalizer]) if normalizer else []
    return {"type": "Sequence", "normalizers": [*cleaning, *(step for step in own if step not in _STEPS)]}
