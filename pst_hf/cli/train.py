"""`pst-hf train`, and `recipes/pst.py`."""

import argparse
import gc

from pst_hf import distributed
from pst_hf.cli.settings import add_config_arguments, read_config
from pst_hf.cli.tuning import keep_freed_memory
from pst_hf.data.sample import NEW_SENTENCES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)


def run(args: argparse.Namespace) -> None:
    config = read_config(args)
    keep_freed_memory()
    from pst_hf import Extractor, ProgressiveSelfTrainer

    gc.freeze()  # each training collects garbage twice, and would walk through all that the libraries have made
    trainer = ProgressiveSelfTrainer(config)
    results = trainer.train()
    if distributed.is_main():
        print(f"\n{trainer.summary()}")
    if distributed.is_main() and results["data"]["is_sample"]:
        found = Extractor.from_pretrained(trainer.output_dir, use_cpu=config.use_cpu)(NEW_SENTENCES)
        print("\nIn sentences that it has not seen:")
        for sentence, terms in zip(NEW_SENTENCES, found, strict=True):
            shown = [f"{term['text']} ({term['polarity']})" if "polarity" in term else term["text"] for term in terms]
            print(f"  {sentence}\n    -> {', '.join(shown) or '(no terms)'}")
    distributed.stop()
