"""Tune the default embedding models to tell a clause's point, and put the changes to their weights into the package.

    cd recipes && python -m faults.train

An embedding goes by the setting: "the driver was rude" lies nearer to "the driver was late" than to "such a nasty
receptionist". Here each point has a learnt centre. A clause must come nearer to its own than to those of its rivals:
the common faults, and the other points of its kind of business. A clause that makes no point must stay far from all.

The text is model-written and model-labelled, a file for each kind of business. A section is a `fault`, which means the
same in every file; a `problem`, `request` or `strength` of that business alone; or `none`. A line that begins with
"= " is plain enough to name its section. Each model takes up to ten minutes on two cores.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from transformers import get_linear_schedule_with_warmup

from builtin.corpus import read_folder
from builtin.training import LowRank
from pst_hf.insights.embedding import BUILTIN_ENCODERS, ENGLISH_EMBEDDINGS, MAX_TOKENS, tuning_file
from pst_hf.insights.phrases import trimmed
from pst_hf.models import builtin
from pst_hf.training.collator import pack, packed_inputs
from pst_hf.utils.progress import progress_bar

RANK, TUNED_LAYERS, BATCH_SIZE, LEARNING_RATE = 16, 6, 48, 3e-3
ENGLISH_STEPS, MULTILINGUAL_STEPS = 1000, 1100
# Cosines are multiplied by the first. The second is the cosine that making no point has with every clause.
SCALE, NO_POINT_COSINE = 16, 0.5
# Real clauses wrap their point in a story, and leave words out.
STORY_SHARE, DROPPED_SHARE = 0.2, 0.05


class Point(NamedTuple):
    kind: str
    name: str
    business: str | None  # None for a common fault


class Example(NamedTuple):
    text: str
    business: str
    point: Point | None = None
    is_plain: bool = False


def read_examples(folder: str) -> Iterator[Example]:
    for file in sorted(Path(__file__).with_name(folder).glob("*.txt")):
        business = f"{folder}/{file.stem}"
        for section in f"\n{file.read_text('utf-8')}".split("\n# ")[1:]:
            heading, *lines = section.strip().splitlines()
            kind, _, name = heading.partition(": ")
            point = Point("problem", name, None) if kind == "fault" else Point(kind, name, business) if name else None
            yield from (Example(trimmed(line), business, point, line.startswith("= ")) for line in lines)


def draw_examples(is_english: bool, count: int, rng: random.Random) -> list[Example]:
    """Draw in passes. Text that covers all businesses counts twice, and so do the other languages."""
    examples = list(read_examples("english"))
    examples += [each for each in examples if "any_business" in each.business]
    if not is_english:
        examples = rng.sample(examples, len(examples) // 3) + 2 * list(read_examples("languages"))
    # The built-in models' corpus has general praise, which these files lack.
    reviews = read_folder("english" if is_english else "languages")
    general = {r["text"][each["start"] : each["end"]] for r in reviews for each in r["clauses"] if each["general"]}
    examples += [Example(trimmed(text), examples[0].business) for text in sorted(general)]
    return [each for _ in range(1 + count // len(examples)) for each in rng.sample(examples, len(examples))][:count]


def roughened(example: Example, stories: Sequence[str], rng: random.Random) -> str:
    if example.is_plain or not example.point:
        return example.text
    words = example.text.split()
    if example.point.kind == "problem" and len(example.text) < 60 and stories and rng.random() < STORY_SHARE:
        words = " ".join(rng.sample([example.text, rng.choice(stories)], 2)).split()
    # Long praise is cut to its keywords before it is embedded.
    if example.point.kind == "strength" and len(words) > 5 and rng.random() < 0.5:
        return " ".join(word for word in words if word in sorted(words, key=len)[-4:])
    return " ".join(word for word in words if len(words) <= 6 or rng.random() > DROPPED_SHARE)


class Tuned(nn.Module):
    """An encoder with low-rank changes to its upper layers, and a head for a clause's chance and plainness."""

    def __init__(self, encoder: Any, tokenizer: Any) -> None:
        super().__init__()
        self.encoder, self.tokenizer = encoder.requires_grad_(False).eval(), tokenizer
        for layer in encoder.encoder.layer[-TUNED_LAYERS:]:
            for name, module in list(layer.named_modules()):
                if isinstance(module, nn.Linear):
                    layer.set_submodule(name, LowRank(module, RANK))
        self.head = nn.Linear(encoder.config.hidden_size, 2)

    def forward(self, texts: list[str]) -> torch.Tensor:
        ids = self.tokenizer(texts, truncation=True, max_length=MAX_TOKENS + 2)["input_ids"]
        rows = pack(list(map(len, ids)))
        lengths = [[len(ids[index]) for index in row] for row in rows]
        inputs = packed_inputs(self.encoder.config, lengths, max(map(sum, lengths)))
        joined = [torch.tensor([token for index in row for token in ids[index]]) for row in rows]
        inputs["input_ids"] = nn.utils.rnn.pad_sequence(joined, batch_first=True)
        means: dict[int, torch.Tensor] = {}
        for row, own, states in zip(rows, lengths, self.encoder(**inputs).last_hidden_state, strict=True):
            means |= {index: part.mean(dim=0) for index, part in zip(row, states[: sum(own)].split(own), strict=True)}
        return functional.normalize(torch.stack([means[index] for index in range(len(ids))]))

    def save(self, path: Path) -> None:
        changes = {name: weight for name, weight in self.encoder.named_parameters() if weight.requires_grad}
        changes |= {"head.weight": SCALE * self.head.weight, "head.bias": self.head.bias}
        save_file({name: weight.detach().half() for name, weight in changes.items()}, path)


def train(model: Tuned, examples: list[Example], rng: random.Random) -> None:
    said: dict[Point | None, list[str]] = defaultdict(list)
    stories: dict[str, list[str]] = defaultdict(list)
    for each in examples:
        (said[each.point] if each.point else stories[each.business]).append(each.text)
    points = list(filter(None, said))
    place = {point: number for number, point in enumerate([*points, None])}
    with torch.no_grad():
        centres = nn.Parameter(functional.normalize(torch.stack([model(said[each][:8]).mean(0) for each in points])))
    head = {"params": model.head.parameters(), "lr": 1e-2}
    groups: list[dict[str, Any]] = [{"params": [centres, *model.encoder.parameters()]}, head]
    optimizer, steps = torch.optim.AdamW(groups, LEARNING_RATE, weight_decay=0), len(examples) // BATCH_SIZE
    schedule = get_linear_schedule_with_warmup(optimizer, 20, steps)
    with progress_bar("tuning", steps, "step") as bar:
        for step in range(steps):
            batch = examples[step * BATCH_SIZE : (step + 1) * BATCH_SIZE]
            vectors = model([roughened(each, stories[each.business], rng) for each in batch])
            is_rival = torch.tensor([[_is_rival(point, each) for point in points] for each in batch])
            cosines = (vectors @ functional.normalize(centres).T).masked_fill(~is_rival, -torch.inf)
            logits = SCALE * functional.pad(cosines, (0, 1), value=NO_POINT_COSINE)
            loss = functional.cross_entropy(logits, torch.tensor([place[each.point] for each in batch]))
            wanted = torch.tensor([[bool(each.point), each.is_plain] for each in batch], dtype=torch.float)
            loss += 1.5 * functional.binary_cross_entropy_with_logits(model.head(SCALE * vectors), wanted)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            bar.update()


def _is_rival(point: Point, example: Example) -> bool:
    """Complaints, requests and praise are gathered apart, so they need not be told from each other."""
    return point.business in (None, example.business) and (not example.point or example.point.kind == point.kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=BUILTIN_ENCODERS, default=list(BUILTIN_ENCODERS))
    for name in parser.parse_args().models:
        torch.manual_seed(0)
        rng, is_english = random.Random(0), name == ENGLISH_EMBEDDINGS
        model = Tuned(*builtin.load_encoder(BUILTIN_ENCODERS[name]))
        steps = ENGLISH_STEPS if is_english else MULTILINGUAL_STEPS
        train(model, draw_examples(is_english, steps * BATCH_SIZE, rng), rng)
        model.save(tuning_file(name))


if __name__ == "__main__":
    main()
