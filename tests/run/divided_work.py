"""One optimiser step, some predictions and some whole runs, by however many processes run this."""

import gc
import json
import sys
from functools import partial
from pathlib import Path

import torch
from torch.nn.parallel import DistributedDataParallel

from pst_hf import Extractor, ProgressiveSelfTrainer, PSTConfig, TaggerTrainer, stages
from pst_hf.data import sample
from pst_hf.models.loading import load_tokenizer, load_trained, save_model
from pst_hf.run.engine import map_across_processes
from pst_hf.utils import distributed
from pst_hf.utils.files import read_json_lines, write_json
from tests.tiny import arguments, dataset


def work(tagger, folder):
    distributed.start(use_cpu=True, num_threads=1, timeout=321)
    if distributed.process_count() > 1:
        backend = torch.distributed.group.WORLD._get_backend(torch.device("cpu"))
        assert backend.options._timeout.total_seconds() == 321
    records, tokenizer = read_json_lines(sample.TEST_FILE), load_tokenizer(tagger)
    found = {"processes": distributed.process_count(), "losses": [], "labels": []}
    for size in (7, 1):  # an uneven share, and an empty one
        model = load_trained(tagger)
        for module in model.modules():
            if hasattr(module, "p"):
                module.p = 0.0
        args = arguments(folder, max_steps=1, optim="sgd", learning_rate=1.0, max_grad_norm=0, logging_steps=1)
        trainer = TaggerTrainer(
            model=model, args=args, train_dataset=dataset(records), processing_class=tokenizer, total_batch_size=size
        )
        found["losses"].append(trainer.train().training_loss)
        distributed.on_main(partial(save_model, model, tokenizer, folder / f"batch-{size}"))
    label = partial(stages.pseudo_label, extractor=Extractor.from_pretrained(tagger, use_cpu=True))
    for count in (25, 1, 0):
        rows = map_across_processes(label, [{"text": record["text"]} for record in records[:count]], "labels")
        found["labels"].append([[row["text"], [term["text"] for term in row["terms"]]] for row in rows])
    distributed.on_main(lambda: write_json(folder / "found.json", found))


if __name__ == "__main__":
    work(sys.argv[1], Path(sys.argv[2]))
    for settings in json.loads(sys.argv[3]):
        ProgressiveSelfTrainer(PSTConfig(**settings)).train()
    distributed.stop()
    assert not any(type(each) is DistributedDataParallel for each in gc.get_objects()), "it could hang at exit"
    assert not any("gloo" in file.read_text() for file in Path("/proc/self/task").glob("*/comm")), "it could abort"
