"""Real encoders that are small enough to train in a test."""

from collections import Counter
from dataclasses import replace
from functools import cache
from hashlib import sha256
from string import ascii_lowercase, digits, punctuation

import torch
from datasets import Dataset
from transformers import AutoModel, BertConfig, BertTokenizer, TrainingArguments

import pst_hf.trainer
from pst_hf import ProgressiveSelfTrainer, PSTConfig
from pst_hf.data import sample
from pst_hf.methods import METHODS
from pst_hf.methods.planning import plan_run
from pst_hf.models.folder import RunFolder
from pst_hf.models.loading import load_tokenizer, load_trained, load_with_new_head, save_model
from pst_hf.run.data import load_run_data
from pst_hf.run.encoders import Encoder
from pst_hf.run.results import Results
from pst_hf.text.spans import ASPECT, POLARITIES, make_term, word_spans
from pst_hf.text.tags import CLAUSE_OUTPUTS, TagScheme
from pst_hf.training.running import train_or_resume
from pst_hf.training.tagger import TaggerTrainer
from pst_hf.utils.files import read_json, read_json_lines

SCHEME = TagScheme.for_labels([ASPECT])
TAGS = SCHEME.names
# Loading it is a fifth of a tiny run.
pst_hf.trainer.load_pos_tagger = cache(pst_hf.trainer.load_pos_tagger)


def record(text, *terms):
    """A record whose terms are the first occurrences of these strings."""
    return {"text": text, "terms": [make_term(text, text.index(t), text.index(t) + len(t)) for t in terms]}


def dataset(records):
    return Dataset.from_list(records)


def build_encoder(folder, least_count=2, **config):
    """A BERT with random weights that knows the sample's repeated words, and spells the rest."""
    texts = [row["text"].lower() for row in read_json_lines(sample.TRAIN_FILE)]
    counts = Counter(text[start:end] for text in texts for start, end in word_spans(text))
    letters = ascii_lowercase + digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *punctuation, *(f"##{c}" for c in letters)]
    vocabulary = dict.fromkeys([*pieces, *sorted(word for word, count in counts.items() if count >= least_count)])
    tokenizer = BertTokenizer(vocab={piece: index for index, piece in enumerate(vocabulary)})
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    torch.manual_seed(0)
    save_model(AutoModel.from_config(BertConfig(vocab_size=len(tokenizer), **sizes | config)), tokenizer, folder)
    return folder


def arguments(folder, **settings):
    defaults = {"use_cpu": True, "save_strategy": "no", "report_to": [], "learning_rate": 5e-3}
    return TrainingArguments(output_dir=str(folder), **defaults | settings)


def train_tagger(encoder, folder):
    model, tokenizer = load_with_new_head(str(encoder), TAGS, seed=0), load_tokenizer(str(encoder))
    trainer = TaggerTrainer(
        model=model,
        args=arguments(folder, max_steps=250),
        train_dataset=dataset(read_json_lines(sample.TRAIN_FILE)),
        processing_class=tokenizer,
        total_batch_size=16,
        join_probability=0.1,
    )
    train_or_resume(trainer, "tiny tagger")
    save_model(model, tokenizer, folder)
    return folder


def as_builtin(tagger):
    """A tagger and its tokenizer, with the head of a built-in model. It calls every term positive."""
    model, tags = load_trained(tagger), TagScheme.for_labels([ASPECT], POLARITIES).names
    old, outputs = model.classifier, [*tags, *CLAUSE_OUTPUTS]
    model.classifier = torch.nn.Linear(old.in_features, len(outputs))
    sources = [TAGS.index(f"{tag[0]}-{ASPECT}") if tag in tags[1:] else 0 for tag in outputs]
    model.classifier.weight.data = old.weight.data[sources]
    model.classifier.bias.data = old.bias.data[sources] - torch.tensor(
        [0 if tag == "O" or tag.endswith("positive") else 3 for tag in outputs]
    )
    model.config.id2label, model.config.label2id = dict(enumerate(outputs)), {tag: i for i, tag in enumerate(outputs)}
    model.config.polarities, model.num_labels = list(POLARITIES), len(outputs)
    return model, load_tokenizer(str(tagger))


@cache
def sample_data():
    return replace(load_run_data(PSTConfig(), {}), is_sample=False)


class Unloaded(Encoder):
    """An encoder's sizes, which are all that a plan needs."""

    def f1_as_shipped(self, records):
        return 0.0


def planned(config, hidden_size=384, layers=6, pool_size=10_000, **changes):
    """The method, with its plan, that these settings give with an encoder of this size and these `changes` of data."""
    data = replace(sample_data(), pool=["Raw."] * pool_size, **changes)
    plan = plan_run(config, data, lambda name: Unloaded(name, name, "", None, hidden_size, layers, 0, 0))
    return METHODS[plan.method](plan)


def quick_settings(encoder, output_dir, **changes):
    """A whole run on the built-in sample in a few seconds, with a checkpoint inside each training."""
    counts = {"post_training": 10, "baseline": 60, "pretrain": 12, "finetune": 36, "discriminator": 24}
    has_pool = "train_file" not in changes or changes.keys() & {"unlabeled_file", "labelled_pool_file"}
    method = METHODS.get(changes.get("method"), METHODS["pst_dis" if has_pool else "supervised"])
    settings = {
        "model_name_or_path": str(encoder),
        "output_dir": str(output_dir),
        "max_unlabeled_samples": 120,
        "learning_rate": 5e-3,
        "stages": {name: {"max_steps": n} for name, n in counts.items() if not method.unread([f"stages.{name}"])},
        "trainer_settings": {"save_steps": 10},
        "select": "last",
        "num_threads": 1,
        "use_cpu": True,
        "bf16": False,
        "export_onnx": False,  # it takes longer than the run
    } | changes
    # A tiny discriminator learns nothing, so it filters only if it is not checked.
    filters = "discriminator" in settings["stages"] or settings.get("method", "").endswith("_dis")
    return ({"min_discriminator_accuracy": 0} if filters else {}) | settings


def steps(**counts):
    return {name: {"max_steps": count} for name, count in counts.items()}


def distilling(*teachers, **changes):
    """What to change in `quick_settings` for a run of our own method."""
    stages = steps(post_training=2, baseline=60, teacher=60, student=40, finetune=12)
    return {"stages": stages, "teacher_model_name_or_path": list(map(str, teachers))} | changes


def quick_run(encoder, output_dir, **changes):
    return ProgressiveSelfTrainer(PSTConfig(**quick_settings(encoder, output_dir, **changes))).train()


def outcome(folder):
    """What two runs must share to count as the same."""
    results = read_json(folder / "results.json")
    rounds = [{**each, "seconds": None} for each in results["rounds"]]
    weights = [path.read_bytes() for path in sorted(folder.rglob("*.safetensors"))]
    return (
        results["baseline"],
        rounds,
        results["final"],
        results.get("discriminator"),
        sha256(b"".join(weights)).digest(),
    )


def typed_results(folder):
    return Results.read(RunFolder(folder))


def offered(folder, number):
    return read_json_lines(folder / "rounds" / f"{number}.jsonl")
