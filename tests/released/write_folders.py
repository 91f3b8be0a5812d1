"""Write the folders that test_old_folders.py opens. Run it with the release's own code, in a checkout of that release:

PYTHONPATH=. python PATH/TO/write_folders.py ARCHIVE.zip
"""

import os
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

from pst_hf import ProgressiveSelfTrainer, PSTConfig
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
}
# The fine-tunings take their default numbers of steps, so that those are pinned too.
SETTINGS = {
    "pst_dis": COMMON | {"method": "pst_dis", "stages": steps(baseline=60, pretrain=12, discriminator=24)},
    "distill": COMMON
    | {
        "teacher_model_name_or_path": ["teacher"],
        "post_train": True,
        "stages": steps(post_training=4, teacher=200, student=30),
    },
}
INTERRUPTED_IN = {"pst_dis": "finetune-2", "distill": "student-1"}


def train(method, folder):
    return ProgressiveSelfTrainer(PSTConfig(**SETTINGS[method], output_dir=folder)).train()


def write(method):
    step = PackedTrainer.training_step

    def interrupted(self, *arguments):
        if (self.args.run_name, self.state.global_step) == (INTERRUPTED_IN[method], 15):
            raise KeyboardInterrupt
        return step(self, *arguments)

    with patch.object(PackedTrainer, "training_step", interrupted), suppress(KeyboardInterrupt):
        train(method, f"{method}-unfinished")
    shutil.copytree(f"{method}-unfinished", f"{method}-finished")
    with patch("pst_hf.run.folder.RunFolder.remove_stages"):
        train(method, f"{method}-finished")
    Path(f"{method}-stages.txt").write_text("\n".join(sorted(os.listdir(f"{method}-finished/stages"))))  # noqa: PTH208
    shutil.rmtree(f"{method}-finished/stages")


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        build_encoder("encoder", hidden_size=16, intermediate_size=32, max_position_embeddings=128)
        build_encoder("teacher", least_count=3, hidden_size=24, intermediate_size=32, max_position_embeddings=128)
        for name in SETTINGS:
            write(name)
        for pickled in Path().rglob("training_args.bin"):  # no resume reads it
            pickled.unlink()
        shutil.make_archive(str(archive.with_suffix("")), "zip")
