"""The reference run: `pst_dis` on 300 labelled laptop sentences and a pool of 4,000, with MiniLM-L6. Linux only.

    python recipes/benchmarks/reference.py LAP14_FOLDER POOL_FILE --output recipes/results/reference.json

It records the launch command's cost and results. Then it scores the model through the stock pipeline and through our
code, on the test sentences and on the same joined five at a time.
"""

import argparse
from pathlib import Path

from common import MINILM, machine, measured_command

from pst_hf import Extractor
from pst_hf.data.labelled import read_labelled
from pst_hf.files import read_json, write_json
from pst_hf.metrics.scores import span_scores
from pst_hf.spans import Record, make_term

FLAGS = f"--model_name_or_path {MINILM} --method pst_dis --max_train_samples 300 --max_unlabeled_samples 4000"
FLAGS += " --bf16 false"
CREDIT = ("--data_name", "SemEval-2014 Task 4, laptops", "--labelled_by", "Pontiki et al. (2014)")
JOINED = 5


def join(records: list[Record]) -> Record:
    text, terms, shift = " ".join(record["text"] for record in records), [], 0
    for record in records:
        terms += [make_term(text, t["start"] + shift, t["end"] + shift, t["label"]) for t in record["terms"]]
        shift += len(record["text"]) + 1
    return {"text": text, "terms": terms}


def f1_by_reader(model: Path, test_file: Path) -> dict[str, dict[str, float]]:
    # Not at the top: the launched run's peak memory starts from this process's.
    import torch

    from pst_hf.inference.stock_pipeline import pipeline_terms

    sentences = read_labelled(test_file).records
    reviews = [join(sentences[start : start + JOINED]) for start in range(0, len(sentences), JOINED)]
    extractor, f1 = Extractor.from_pretrained(model, "torch", use_cpu=True), {}
    for name, records in {"sentences": sentences, "joined": reviews}.items():
        texts, gold = [record["text"] for record in records], [record["terms"] for record in records]
        found = {"ours": extractor(texts), "pipeline": pipeline_terms(model, texts, torch.device("cpu"))}
        f1[name] = {side: span_scores(terms, gold)["f1"] for side, terms in found.items()}
    return f1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lap14", type=Path, help="the folder with train.xml and test.xml")
    parser.add_argument("pool_file")
    parser.add_argument("--output_dir", type=Path, default=Path("out/reference"))
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    if args.output_dir.exists():
        parser.error(f"{args.output_dir} exists, and a resumed run's time would mislead")
    test_file = args.lap14 / "test.xml"
    cost = measured_command(
        *("launch", Path(__file__).parents[1] / "pst.py", *FLAGS.split(), *CREDIT),
        *("--train_file", args.lap14 / "train.xml", "--test_file", test_file, "--unlabeled_file", args.pool_file),
        *("--output_dir", args.output_dir),
        module="accelerate.commands.accelerate_cli",
    )
    result = {"machine": machine(), "cost": cost, "results": read_json(args.output_dir / "results.json")}
    write_json(args.output, result | {"f1": f1_by_reader(args.output_dir, test_file)})


if __name__ == "__main__":
    main()
