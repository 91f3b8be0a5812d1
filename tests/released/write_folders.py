"""Write the archive of a release's run folders, summary and checklists. Run it in a checkout of that release:

PYTHONPATH=. python PATH/TO/write_folders.py ARCHIVE.zip
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

import pst_hf
from pst_hf.data import sample
from pst_hf.training.base import PackedTrainer
from tests.tiny import build_encoder


def steps(**counts):
    return {name: {"max_steps": count} for name, count in counts.items()}


COMMON = {
    "model_name_or_path": "encoder",
    "max_train_samples": 150,
    "max_unlabeled_samples": 45,
    "learning_rate": 5e-3,
    "trainer_settings": {"save_steps": 10},
    "select": "last",
    "language": "xx",  # which needs none of NLTK's data
    "num_threads": 1,
    "use_cpu": True,
    "bf16": False,
    "export_onnx": False,
}
# Most fine-tunings take their default numbers of steps, so that those are pinned too.
SETTINGS = {
    "pst_dis": COMMON | {"method": "pst_dis", "stages": steps(baseline=60, pretrain=12, discriminator=24)},
    "distill": COMMON
    | {
        "teacher_model_name_or_path": ["teacher"],
        "post_train": True,
        "stages": steps(post_training=4, teacher=200, student=30),
    },
    # Release 0.3.0 added the starter corpus, polarities and cross-validation.
    "no_labels": COMMON | {"unlabeled_file": "reviews.txt", "stages": steps(starter=300, student=10)},
    "few_labels": COMMON | {"train_file": "few.jsonl", "starter": True, "stages": steps(starter=300, baseline=10)},
}
INTERRUPTED_IN = {"pst_dis": "finetune-2", "distill": "student-1"}


def train(name, folder):
    # A tiny discriminator learns nothing, so it filters only if it is not checked. Release 0.2.0 had no check.
    unchecked = {"min_discriminator_accuracy": 0} if name == "pst_dis" else {}
    pst_hf.ProgressiveSelfTrainer(pst_hf.PSTConfig(**SETTINGS[name] | unchecked, output_dir=folder)).train()


def write_run(name):
    step = PackedTrainer.training_step

    def interrupted(self, *arguments):
        if (self.args.run_name, self.state.global_step) == (INTERRUPTED_IN[name], 15):
            raise KeyboardInterrupt
        return step(self, *arguments)

    if name in INTERRUPTED_IN:
        with patch.object(PackedTrainer, "training_step", interrupted), suppress(KeyboardInterrupt):
            train(name, f"{name}-unfinished")
        shutil.copytree(f"{name}-unfinished", f"{name}-finished")
    train(name, f"{name}-finished")


def write_summary_and_checklists():
    model = pst_hf.Extractor.from_pretrained("no_labels-finished")
    texts = Path("reviews.txt").read_text("utf-8").splitlines()[:60]
    records = [{"text": text, "terms": terms} for text, terms in zip(texts, model(texts), strict=True)]
    Path("terms.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    build_encoder(judge := tempfile.mkdtemp(), id2label={0: "negative", 1: "positive"})
    summary = pst_hf.summarize("terms.jsonl", themes="auto", embedding_model="encoder", sentiment_model=judge)
    summary.save("findings.html")
    for name in ("checklist.xlsx", "checklist.csv"):
        pst_hf.suggest(model, "reviews.txt", num_sentences=8, output=name)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        build_encoder("encoder", hidden_size=16, intermediate_size=32, max_position_embeddings=128)
        build_encoder("teacher", least_count=3, hidden_size=24, intermediate_size=32, max_position_embeddings=128)
        shutil.copy(sample.UNLABELED_FILE, "reviews.txt")
        Path("few.jsonl").write_bytes(b"".join(sample.TRAIN_FILE.read_bytes().splitlines(keepends=True)[:30]))
        for name in SETTINGS:
            write_run(name)
        write_summary_and_checklists()
        for pickled in Path().rglob("training_args.bin"):  # no resume reads it
            pickled.unlink()
        shutil.make_archive(str(archive.with_suffix("")), "zip")
