"""Progressive self-training with a discriminator (Wang et al., EMNLP 2021), written out with pst-hf's public parts.

    accelerate launch recipes/algorithm.py --train_file F --unlabeled_file F --model_name_or_path M --output_dir D

It is meant to be read and copied. `pst-hf train --method pst_dis` adds validation, resuming, scores and a model card.
"""

from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from accelerate import PartialState
from datasets import Dataset
from transformers import AutoModelForTokenClassification, AutoTokenizer, HfArgumentParser, TrainingArguments, set_seed

from pst_hf import Discriminator, DiscriminatorTrainer, Extractor, TaggerTrainer, stages


@dataclass
class Arguments:
    train_file: str
    unlabeled_file: str
    model_name_or_path: str
    output_dir: str
    language: str = "en"
    max_unlabeled_samples: int = 10_000
    num_rounds: int = 4
    num_train_epochs: float = 5
    learning_rate: float = 5e-5
    total_batch_size: int = 16
    seed: int = 42


def main(args: Arguments) -> None:
    gold = stages.read_records(args.train_file).to_list()
    pool = stages.read_pool(args.unlabeled_file, args.max_unlabeled_samples, args.seed, args.language)
    labels = sorted({term["label"] for record in gold for term in record["terms"]})
    tags = ["O", *(f"{prefix}-{label}" for label in labels for prefix in "BI")]
    negatives = {"labels": labels, "pos_tagger": stages.load_pos_tagger(args.language)}
    question = 'Is " {term} " a term of the type {label} in the sentence ?' if len(labels) > 1 else None
    tokenizer = AutoTokenizer.from_pretrained(args.model_name_or_path)

    def new_model(outputs: list[str]) -> Any:
        set_seed(args.seed)
        names = {"id2label": dict(enumerate(outputs)), "label2id": {name: i for i, name in enumerate(outputs)}}
        model = AutoModelForTokenClassification.from_pretrained(
            args.model_name_or_path, **names, dtype="float32", ignore_mismatched_sizes=True
        )
        tokenizer.model_max_length = min(tokenizer.model_max_length, model.config.max_position_embeddings)
        return model

    def train(trainer: type, model: Any, rows: Any, epochs: float = args.num_train_epochs, **options: Any) -> Any:
        with TemporaryDirectory() as scratch:
            schedule = {"num_train_epochs": epochs, "learning_rate": args.learning_rate, "warmup_steps": 0.1}
            trainer(
                model=model,
                args=TrainingArguments(scratch, **schedule, seed=args.seed, save_strategy="no", report_to=[]),
                train_dataset=rows,
                processing_class=tokenizer,
                total_batch_size=args.total_batch_size,
                head_learning_rate=10 * args.learning_rate,
                **options,
            ).train()
        return model

    def apply(dataset: Dataset, function: Any, **kwargs: Any) -> Dataset:
        # One batch, since Arrow cannot infer the type of `terms` from a first batch that has none.
        dropped = dataset.column_names if function is stages.make_candidates else None
        return dataset.map(function, batched=True, batch_size=None, fn_kwargs=kwargs, remove_columns=dropped)

    # The baseline learns the labelled sentences, and sorts the pool from easy to hard into growing subsets.
    tagger = train(TaggerTrainer, new_model(tags), gold)
    ease = apply(pool, stages.score_difficulty, extractor=Extractor.from_model(tagger, tokenizer))["ease"][:]
    subsets = stages.cut_curriculum(ease, stages.subset_sizes(len(pool), args.num_rounds))

    kept: list[dict[str, Any]] = []
    for number, indices in enumerate(subsets, start=1):
        # The discriminator learns to tell the terms so far from wrong ones that are made by rule.
        candidates = apply(Dataset.from_list(gold + kept), stages.make_candidates, **negatives)
        judge = train(DiscriminatorTrainer, new_model(["RIGHT"]), candidates, question=question)

        # The tagger labels the next subset. A sentence is kept if the discriminator accepts all its terms.
        subset = apply(pool.select(indices), stages.pseudo_label, extractor=Extractor.from_model(tagger, tokenizer))
        subset = apply(subset, stages.judge_terms, discriminator=Discriminator(judge, tokenizer))
        accepted = subset.filter(stages.all_terms_accepted)
        kept += accepted.select_columns(["text", "terms"]).to_list()
        PartialState().print(f"Round {number}: kept {len(accepted):,} of {len(subset):,} sentences")

        # A new tagger is pretrained on all that has been kept, and then fine-tuned on the labelled sentences.
        tagger = train(TaggerTrainer, new_model(tags), kept, epochs=1) if kept else new_model(tags)
        tagger = train(TaggerTrainer, tagger, gold)

    if PartialState().is_main_process:
        tagger.save_pretrained(args.output_dir)
        tokenizer.save_pretrained(args.output_dir)


if __name__ == "__main__":
    main(*HfArgumentParser(Arguments).parse_args_into_dataclasses())
