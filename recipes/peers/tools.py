"""Train another tool, and predict with it. recipes/benchmarks/peers.py runs this in the peers' own environment.

    python tools.py TOOL FOLDER SEED

FOLDER holds train.jsonl and test.jsonl: records with their `words`, `word_spans` and B/I/O `tags`. Each tool returns
its torch model, and a function from test rows to character spans.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from datasets import Dataset

Row = dict[str, Any]
# For each text, each term's start and end, and its polarity if the tool gives one.
Spans = list[list[tuple[Any, ...]]]
Trained = tuple[Any, Callable[[list[Row]], Spans]]

TAGS = ["O", "B-ASPECT", "I-ASPECT"]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
QUIET: dict[str, Any] = {"save_strategy": "no", "report_to": "none"}


def plain_fine_tuning(rows: list[Row], folder: Path, seed: int) -> Trained:
    """As transformers' token-classification example: BERT-base, the Trainer's defaults, and one label for a word."""
    name = "google-bert/bert-base-uncased"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForTokenClassification.from_pretrained(name, id2label=dict(enumerate(TAGS)))

    def encode(row: Row) -> Row:
        tokens = tokenizer(row["words"], is_split_into_words=True)
        words = tokens.word_ids()
        firsts = [None if word == before else word for before, word in zip([None, *words], words, strict=False)]
        return {**tokens, "labels": [-100 if word is None else TAGS.index(row["tags"][word]) for word in firsts]}

    transformers.Trainer(
        model=model,
        args=transformers.TrainingArguments(str(folder), seed=seed, **QUIET),
        train_dataset=list(map(encode, rows)),
        data_collator=transformers.DataCollatorForTokenClassification(tokenizer),
    ).train()
    extract = transformers.pipeline("token-classification", model.eval(), tokenizer=tokenizer)

    def predict(test: list[Row]) -> Spans:
        found = extract([row["text"] for row in test], aggregation_strategy="first")
        return [[(each["start"], each["end"]) for each in entities] for entities in found]

    return model, predict


def setfit_absa(rows: list[Row], folder: Path, seed: int, with_polarity: bool = False) -> Trained:
    """By default its aspect model alone. One epoch, its default, would be tens of thousands of steps."""
    from setfit import AbsaModel, AbsaTrainer, TrainingArguments

    def ordinal(text: str, term: Row) -> int:
        return sum(text.startswith(term["text"], start) for start in range(term["start"]))

    terms = [
        {"text": row["text"], "span": term["text"], "ordinal": ordinal(row["text"], term), "label": term["polarity"]}
        for row in rows
        for term in row["terms"]
    ]
    model = AbsaModel.from_pretrained(MINILM, spacy_model="en_core_web_sm")
    args = TrainingArguments(str(folder), max_steps=150, num_iterations=2, seed=seed, **QUIET)
    trainer = AbsaTrainer(model, args=args, train_dataset=Dataset.from_list(terms))
    trainer.train() if with_polarity else trainer.train_aspect()

    def predict(test: list[Row]) -> Spans:
        documents, candidates = model.aspect_extractor([row["text"] for row in test])
        accepted = model.aspect_model(documents, candidates)
        spans = [
            [(words[each].start_char, words[each].end_char) for each in aspects]
            for words, aspects in zip(documents, accepted, strict=True)
        ]
        if not with_polarity:
            return spans
        judged = zip(spans, model.polarity_model(documents, accepted), strict=True)
        return [[(*span, str(polarity)) for span, polarity in zip(*each, strict=True)] for each in judged]

    return model.aspect_model.model_body, predict


def setfit_absa_full(rows: list[Row], folder: Path, seed: int) -> Trained:
    return setfit_absa(rows, folder, seed, with_polarity=True)


def span_marker(rows: list[Row], folder: Path, seed: int) -> Trained:
    from span_marker import SpanMarkerModel, Trainer

    model = SpanMarkerModel.from_pretrained(
        MINILM, labels=TAGS, model_max_length=96, marker_max_length=48, entity_max_length=3
    )
    tagged = [{"tokens": row["words"], "ner_tags": list(map(TAGS.index, row["tags"]))} for row in rows]
    args = transformers.TrainingArguments(
        str(folder), learning_rate=2e-4, warmup_ratio=0.1, per_device_train_batch_size=4, seed=seed, **QUIET
    )
    Trainer(model=model, args=args, train_dataset=Dataset.from_list(tagged)).train()

    def predict(test: list[Row]) -> Spans:
        found = zip((row["word_spans"] for row in test), model.predict([row["words"] for row in test]), strict=True)
        return [
            [(spans[each["word_start_index"]][0], spans[each["word_end_index"] - 1][1]) for each in entities]
            for spans, entities in found
        ]

    return model, predict


def pyabsa(rows: list[Row], folder: Path, seed: int) -> Trained:
    """Train its joint model FAST-LCF-ATEPC. It keeps capitals that MiniLM does not know, so it is given none."""
    os.chdir(folder)  # it searches the working folder for data, and writes its logs there
    from pyabsa import AspectTermExtraction

    def lines(row: Row) -> Iterator[str]:
        for word, (start, _), tag in zip(row["words"], row["word_spans"], row["tags"], strict=True):
            polarity = next((term["polarity"] for term in row["terms"] if term["start"] <= start < term["end"]), None)
            yield f"{word.lower()} {tag[:5]} {-100 if tag == 'O' else polarity}\n"
        yield "\n"

    (data := folder / "atepc_datasets" / "reviews").mkdir(parents=True)
    # It insists on a test file. The last epoch's model is kept, so that file chooses nothing, but the head gets
    # only as many polarities as that file has.
    each_polarity = {term["polarity"]: row for row in rows for term in row["terms"]}
    for split, part in {"train": rows, "test": [*rows[:16], *each_polarity.values()]}.items():
        (data / f"reviews.{split}.txt.atepc").write_text("".join(line for row in part for line in lines(row)), "utf-8")
    config = AspectTermExtraction.ATEPCConfigManager.get_atepc_config_english()
    config.model, config.pretrained_bert = AspectTermExtraction.ATEPCModelList.FAST_LCF_ATEPC, MINILM
    config.learning_rate, config.seed, config.output_dim, config.cache_dataset = 2e-4, seed, 3, False
    trainer = AspectTermExtraction.ATEPCTrainer(config, str(data), checkpoint_save_mode=0, auto_device=False)
    extractor = trainer.load_trained_model()

    def spans(row: Row, found: Row) -> Iterator[tuple[int, int, str]]:
        text, ends = row["text"].lower(), [0]
        for token in found["tokens"]:
            ends.append(text.index(token, ends[-1]) + len(token))
        for aspect, positions, polarity in zip(found["aspect"], found["position"], found["sentiment"], strict=True):
            tokens = [found["tokens"][position] for position in positions]
            if " ".join(tokens) != aspect:
                raise ValueError(f"PyABSA's term {aspect!r} is not at its positions, which hold {tokens}")
            yield ends[positions[0] + 1] - len(tokens[0]), ends[positions[-1] + 1], polarity

    def predict(test: list[Row]) -> Spans:
        texts = [" ".join(row["words"]).lower() for row in test]
        found = extractor.batch_predict(texts, save_result=False, print_result=False)
        return [list(spans(*each)) for each in zip(test, found, strict=True)]

    return extractor.model, predict


TOOLS = {tool.__name__: tool for tool in (plain_fine_tuning, setfit_absa, setfit_absa_full, span_marker, pyabsa)}


def main(tool: str, folder: Path, seed: int) -> None:
    torch.set_num_threads(1)
    transformers.set_seed(seed)
    train, test = (
        [json.loads(line) for line in (folder / f"{split}.jsonl").read_bytes().splitlines()]
        for split in ("train", "test")
    )
    started = time.process_time()
    model, predict = TOOLS[tool](train, folder, seed)
    trained = time.process_time()
    spans = predict(test)
    outcome = {
        "cpu_seconds": round(trained - started),
        "sentences_per_second": round(len(test) / (time.process_time() - trained), 1),
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "spans": spans,
    }
    (folder / "outcome.json").write_text(json.dumps(outcome), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
