"""Train the network that reads a clause's fault from its embedding, and put its weights into the package.

    cd recipes && python -m faults.train --work_dir ../out/faults

It learns `clauses.txt`, and the multilingual one `languages.txt` too. Both are model-written and model-labelled. A
heading names a fault, whose first clause is its plainest statement. `none` makes no point, and `other` has uncommon
faults. The built-in models' corpus adds clauses of which less is known: that they praise, that they tell of some
fault, or that they make no point. Each model takes a minute or two on one core.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn import functional

from builtin.corpus import read_folder
from pst_hf.insights.cache import Cache
from pst_hf.insights.embedding import ENGLISH_EMBEDDINGS, MULTILINGUAL_EMBEDDINGS, Embedder
from pst_hf.insights.faults import NO_POINT, PRAISE, UNCOMMON, weights_file
from pst_hf.insights.phrases import trimmed

# For each model, the folders of the corpus and how many of their clauses are drawn: of faults, of no point, of praise.
CORPORA = {
    ENGLISH_EMBEDDINGS: (("english", "wordy"), (5000, 3500, 1200)),
    MULTILINGUAL_EMBEDDINGS: (("languages", "wordy_languages"), (1500, 1200, 600)),
}
HIDDEN, DROPOUT, STEPS, LEARNING_RATE = 256, 0.5, 700, 4e-3
# Unit vectors have small entries, from which a network learns slowly.
SCALE = 10
# Real clauses wrap their fault in a story, so up to this much of a pointless clause is added to each example.
STORY = 1.5


def read_faults(model: str) -> dict[str, list[str]]:
    """List the clauses of each class, in the order of the network's outputs."""
    clauses: dict[str, list[str]] = {"none": [], "praise": [], "other": []}
    for file in ["clauses.txt", *["languages.txt"] * (model == MULTILINGUAL_EMBEDDINGS)]:
        for section in Path(__file__).with_name(file).read_text("utf-8").split("# ")[1:]:
            name, *lines = section.strip().splitlines()
            clauses.setdefault(name, []).extend(lines)
    return clauses


def draw_from_corpus(folders: tuple[str, ...], sizes: tuple[int, int, int]) -> list[list[str]]:
    pools = defaultdict(set)
    for review in (review for folder in folders for review in read_folder(folder)):
        for clause in review["clauses"]:
            is_pointless = clause["general"] or clause["polarity"] == "neutral"
            pool = "none" if is_pointless else "praise" if clause["polarity"] == "positive" else "fault"
            pools[pool].add(trimmed(review["text"][clause["start"] : clause["end"]]))
    drawn = zip(("fault", "none", "praise"), sizes, strict=True)
    return [random.Random(0).sample(sorted(pools[pool]), size) for pool, size in drawn]


class Network(torch.nn.Module):
    """One hidden layer, beside a direct path that starts from the classes' centres."""

    def __init__(self, centres: torch.Tensor, statements: torch.Tensor) -> None:
        super().__init__()
        self.statements = statements
        self.direct = torch.nn.Parameter(2 * centres.T)
        self.hidden, self.output = torch.nn.Linear(centres.shape[1], HIDDEN), torch.nn.Linear(HIDDEN, len(centres))

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        hidden = functional.dropout(self.hidden(SCALE * vectors).relu(), DROPOUT)
        return (SCALE * vectors @ self.direct + self.output(hidden)).log_softmax(dim=1)

    def save(self, path: Path) -> None:
        weights = {
            "direct": SCALE * self.direct,
            "hidden": SCALE * self.hidden.weight.T,
            "hidden_bias": self.hidden.bias,
            "output": self.output.weight.T,
            "bias": self.output.bias,
            "statements": self.statements,
        }
        path.parent.mkdir(exist_ok=True)
        save_file({name: each.detach().half().contiguous() for name, each in weights.items()}, path)


def some(rows: torch.Tensor, count: int) -> torch.Tensor:
    return rows[torch.randint(len(rows), (count,))]


def train(embed: Embedder) -> Network:
    torch.manual_seed(0)
    classes = [torch.tensor(embed(clauses)) for clauses in read_faults(embed.name).values()]
    faults, pointless, praise = (torch.tensor(embed(each)) for each in draw_from_corpus(*CORPORA[embed.name]))
    vectors = torch.cat(classes)
    labels = torch.cat([torch.full([len(own)], label) for label, own in enumerate(classes)])
    centres = torch.stack([(praise if label == PRAISE else own).mean(dim=0) for label, own in enumerate(classes)])
    statements = torch.stack([own[0] for own in classes[UNCOMMON + 1 :]])
    network = Network(functional.normalize(centres - vectors.mean(dim=0)), statements)
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.02, STEPS)
    for _ in range(STEPS):
        rows = torch.randint(len(vectors), (256,))
        stories = torch.cat([some(pointless, 128), some(classes[NO_POINT], 128)])
        told = functional.normalize(vectors[rows] + STORY * torch.rand(256, 1) * stories)
        loss = functional.nll_loss(network(told), labels[rows])
        # Some clauses of the corpus are fragments, so none of them may cost without limit.
        loss -= 0.5 * (0.02 + network(some(faults, 96))[:, UNCOMMON:].exp().sum(dim=1)).log().mean()
        loss -= 0.25 * network(some(pointless, 48))[:, NO_POINT].mean()
        loss -= 0.15 * network(some(praise, 32))[:, PRAISE].mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work_dir", type=Path, required=True, help="keeps the embeddings")
    parser.add_argument("--models", nargs="+", choices=CORPORA, default=list(CORPORA))
    args = parser.parse_args()
    for name in args.models:
        train(Embedder(name, torch.device("cpu"), None, Cache(args.work_dir))).save(weights_file(name))


if __name__ == "__main__":
    main()
