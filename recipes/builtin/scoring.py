"""Score a model without labels on public data, on the splits for choosing or on those for reporting."""

import argparse
import csv
import json
import random
import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks.common import machine
from builtin.corpus import read_file
from builtin.real_reviews import UNSEEN_KINDS, read_dmaste
from pst_hf.data.files.table import ReadOptions
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.inference.extractor import Extractor
from pst_hf.inference.stock_pipeline import pipeline_terms
from pst_hf.metrics.scores import sentiment_scores, span_scores
from pst_hf.models import builtin
from pst_hf.models.loading import save_model
from pst_hf.text.spans import Clause, Record, Span, Term, join_records, make_term, word_spans
from pst_hf.utils.files import file_hash, read_json, write_json

# So many training sentences of a set stand in for its missing dev split.
DEV_SENTENCES = 700
# A few sentences of the Turkish set have wrong offsets.
LENIENT = ReadOptions(skip_invalid=True)
SIDES = ("negative", "positive")
Scores = dict[str, Any]


class Scorer:
    def __init__(self, weights: Path, data: Path, split: str) -> None:
        self.model, self.tokenizer = builtin.assemble(weights)
        self.extractor = Extractor.from_model(self.model, self.tokenizer)
        self.data, self.split = data, split

    def terms(self) -> Scores:
        """Terms and their polarities on SemEval, and the polarities of the terms found in DMASTE's unseen kinds."""
        sets = {name: self._semeval(f"semeval/{name}/{{}}.xml") for name in ("lap14", "res14", "res15", "res16")}
        sets |= {name: self._semeval(f"memd/{name}/{{}}.jsonl") for name in ("hotel", "clothing")}
        scores = {name: term_scores(self._found(records), records) for name, records in sets.items()}
        for kind, (reviews, readings) in self._unseen.items():
            records: list[Record] = []
            for review in reviews:
                sides: dict[Span, set[str]] = {}
                for opinion in review.opinions:
                    if opinion.term:
                        sides.setdefault(opinion.term, set()).add(opinion.polarity)
                terms = [_term(review.text, span, own) for span, own in sorted(sides.items())]
                records.append({"text": review.text, "terms": terms})
            scores[kind] = term_scores([reading["terms"] for reading in readings], records)
        return scores

    def complaints(self) -> Scores:
        """How well the clauses called negative match the words of complaint in DMASTE's unseen kinds."""
        scores = {}
        for name, polarities in {"negative": {"negative"}, "negative_or_request": {"negative", "request"}}.items():
            caught, holding = [], []
            for reviews, readings in self._unseen.values():
                for review, reading in zip(reviews, readings, strict=True):
                    gold = {each.words for each in review.opinions if each.words and each.polarity == "negative"}
                    called = [(c["start"], c["end"]) for c in reading["clauses"] if c["polarity"] in polarities]
                    caught += [_overlaps(words, called) for words in gold]
                    holding += [_overlaps(clause, list(gold)) for clause in called]
            scores[name] = {"complaints_caught": _share(caught), "clauses_with_a_complaint": _share(holding)}
        return scores

    def apps(self) -> Scores:
        """The polarity of AWARE's sentences of opinion. A quarter of its reviews is for choosing."""
        with (self.data / "aware" / "productivity.csv").open(encoding="utf-8", newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["sentiment"] in SIDES]
        rows = [row for row in rows if (zlib.crc32(row["review_id"].encode()) % 4 == 0) == (self.split == "dev")]
        called = [_side(reading["clauses"]) for reading in self.extractor.read(row["sentence"] for row in rows)]
        pairs = list(zip(called, (row["sentiment"] for row in rows), strict=True))
        return {
            "right": _share([ours == theirs for ours, theirs in pairs]),
            "called_neutral": _share([ours is None for ours in called]),
            "right_unless_neutral": _share([ours == theirs for ours, theirs in pairs if ours]),
        }

    def tricky(self) -> Scores:
        """Model-written sentences with negation, wishes and sarcasm. A term counts if it is found, and on its side."""
        records = self._own("tricky")
        right = [
            any(_overlaps(_span(gold), [_span(term)]) and term["polarity"] == gold["polarity"] for term in found)
            for record, found in zip(records, self._found(records), strict=True)
            for gold in record["terms"]
        ]
        return {"sentences": len(records), "terms_right": _share(right)}

    def pipeline(self) -> Scores:
        """The stock pipeline beside `extract`, on short texts and on the same joined into long ones.

        No Chinese reviews that people have labelled are at hand, so model-written ones that no stage learns stand in.
        A Chinese character counts as a word, so it takes more of them to overflow the pipeline's window.
        """
        if self.model.config.vocab_size < 100_000:
            sets = {name: (self._semeval(f"semeval/{name}/{{}}.xml"), 300) for name in ("lap14", "res14")}
        else:
            sets = {"french": (self._semeval("semeval16/french_{}.xml"), 300), "chinese": (self._own("chinese"), 900)}
        scores = {}
        with TemporaryDirectory() as folder:
            save_model(self.model, self.tokenizer, folder)
            for name, (short, words) in sets.items():
                joined = join_records(short, lambda text: len(word_spans(text)), words)
                for length, records in {"sentences": short, "reviews": joined}.items():
                    stock = pipeline_terms(Path(folder), [each["text"] for each in records], torch.device("cpu"))
                    scores[f"{name} {length}"] = {
                        "extract": _f1s(self._found(records), records),
                        "pipeline": _f1s(stock, records) | {"cut_words": _cut_words(stock, records)},
                    }
        return scores

    def languages(self) -> Scores:
        """SemEval-2016's restaurants, and OpeNER's Spanish hotels without the articles that begin its terms."""
        sets = {name: self._semeval(f"semeval16/{name}_{{}}.xml") for name in ("french", "russian", "turkish")}
        sets["opener"] = list(map(_opener_record, read_json(self.data / "opener_es" / f"{self.split}.json")))
        return {name: term_scores(self._found(records), records) for name, records in sets.items()}

    def _semeval(self, pattern: str) -> list[Record]:
        if self.split == "test":
            return read_labelled(self.data / pattern.format("test"), LENIENT).records
        # res16's training set holds res15's test set.
        records = read_labelled(self.data / pattern.replace("res16", "res15").format("train"), LENIENT).records
        return random.Random(0).sample(records, min(DEV_SENTENCES, len(records)))

    def _own(self, name: str) -> list[Record]:
        return list(read_file(Path(__file__).with_name(f"{name}_{self.split}.txt")))

    def _found(self, records: Sequence[Record]) -> list[list[Term]]:
        return self.extractor(record["text"] for record in records)

    @cached_property
    def _unseen(self) -> dict[str, Any]:
        kinds = {kind: read_dmaste(self.data, [kind], self.split) for kind in UNSEEN_KINDS}
        return {kind: (own, self.extractor.read(each.text for each in own)) for kind, own in kinds.items()}


def term_scores(found: Sequence[Sequence[Term]], records: Sequence[Record]) -> Scores:
    """Give F1, and for each polarity how many of its terms were found and how many of those were called so."""
    pairs: Counter[tuple[str, str]] = Counter()
    for terms, record in zip(found, records, strict=True):
        gold = {_span(term): term.get("polarity", "") for term in record["terms"]}
        pairs.update((gold[_span(term)], term["polarity"]) for term in terms if _span(term) in gold)
    scores = _f1s(found, records)
    for polarity in (*SIDES, "neutral"):
        scores[polarity] = _share([called == polarity for gold, called in pairs.elements() if gold == polarity])
    return scores


def _f1s(found: Sequence[Sequence[Term]], records: Sequence[Record]) -> Scores:
    gold = [[Term(**{**term, "label": "ASPECT"}) for term in record["terms"]] for record in records]
    plain, joint = span_scores(found, gold), sentiment_scores(found, gold)["sentiment"]["joint_f1"]
    shares = {name: plain[name] for name in ("precision", "recall", "f1")} | {"f1_with_polarity": joint}
    return {name: round(100 * share, 1) for name, share in shares.items()}


def _cut_words(found: Sequence[Sequence[Term]], records: Sequence[Record]) -> Scores:
    """Give the share of the terms that begin or end inside a word."""
    cut = []
    for terms, record in zip(found, records, strict=True):
        inside = {place for start, end in word_spans(record["text"]) for place in range(start + 1, end)}
        cut += [not inside.isdisjoint(_span(term)) for term in terms]
    return _share(cut)


def _share(outcomes: Sequence[bool]) -> Scores:
    return {"percent": round(100 * sum(outcomes) / max(1, len(outcomes)), 1), "of": len(outcomes)}


def _side(clauses: Sequence[Clause]) -> str | None:
    """Give the polarity of most of a sentence's opinions. A request finds fault, since AWARE has no class for it."""
    votes: Counter[str] = Counter()
    for clause in clauses:
        if clause["polarity"] != "neutral":
            votes["positive" if clause["polarity"] == "positive" else "negative"] += clause["end"] - clause["start"]
    return votes.most_common(1)[0][0] if votes else None


def _opener_record(row: dict[str, Any]) -> Record:
    sides: dict[Span, set[str]] = {}
    for opinion in row["opinions"]:
        for place in opinion["Target"][1][:1]:
            start, end = map(int, place.split(":"))
            article = re.match(r"(?i)(el|la|los|las|un|una|unos|unas|su|sus) ", row["text"][start:end])
            sides.setdefault((start + (article.end() if article else 0), end), set()).add(opinion["Polarity"].lower())
    return {"text": row["text"], "terms": [_term(row["text"], span, own) for span, own in sorted(sides.items())]}


def _term(text: str, span: Span, polarities: set[str]) -> Term:
    return {**make_term(text, *span), "polarity": min(polarities) if len(polarities) == 1 else "conflict"}


def _span(term: Term) -> Span:
    return term["start"], term["end"]


def _overlaps(span: Span, others: Sequence[Span]) -> bool:
    return any(span[0] < end and start < span[1] for start, end in others)


def main() -> None:
    measures = ("terms", "complaints", "apps", "tricky", "pipeline", "languages")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="The name of a built-in model, or a file of shipped weights.")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--measures", nargs="+", choices=measures, default=measures[:5])
    parser.add_argument("--output", type=Path, help="A file of results, in which this model's are replaced.")
    arguments = parser.parse_args()
    weights = builtin.weights_file(arguments.model) if builtin.is_builtin(arguments.model) else Path(arguments.model)
    scorer, scores = Scorer(weights, arguments.data, arguments.split), {}
    for name in arguments.measures:
        measure: Callable[[], Scores] = getattr(scorer, name)
        scores[name] = measure()
        for key, value in scores[name].items():
            print(name, key, json.dumps(value), flush=True)
    if arguments.output:
        results = read_json(arguments.output) if arguments.output.exists() else {}
        facts = {"weights": file_hash(weights), "split": arguments.split, "machine": machine()}
        write_json(arguments.output, results | {arguments.model: facts | scores})


if __name__ == "__main__":
    main()
