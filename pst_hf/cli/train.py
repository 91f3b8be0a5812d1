"""`pst-hf train`, and `recipes/pst.py`."""

import argparse
import gc

from pst_hf.cli.settings import add_config_arguments, read_config
from pst_hf.cli.tuning import keep_freed_memory
from pst_hf.utils import distributed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)


def run(args: argparse.Namespace) -> None:
    config = read_config(args)
    keep_freed_memory()
    from pst_hf import ProgressiveSelfTrainer

    gc.freeze()  # each training collects garbage twice, and would walk through all that the libraries have made
    trainer = ProgressiveSelfTrainer(config)
    results = trainer.train()
    if distributed.is_main():
        print(f"\n{trainer.summary()}")
    if distributed.is_main() and results["data"]["is_sample"]:
        from pst_hf.cli.sample import show_at_work

        show_at_work(trainer.output_dir, config)
    distributed.stop()
