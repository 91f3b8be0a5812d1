"""`pst-hf train` and `recipes/pst.py`: a `PSTConfig` from flags and a YAML file, and the run."""

import argparse
import gc
import logging
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml

from pst_hf.cli.tuning import keep_freed_memory
from pst_hf.config import PAPERS_GROUP, PSTConfig
from pst_hf.errors import DataError
from pst_hf.utils import distributed

logger = logging.getLogger(__name__)

# The flags that `--help` shows.
EVERYDAY_FLAGS = (
    *("train_file", "unlabeled_file", "validation_file", "test_file", "text_column", "unlabeled_text_column"),
    *("encoding", "skip_invalid", "language", "max_unlabeled_samples", "output_dir", "overwrite_output_dir"),
    *("sentiment", "time_budget", "method", "model_name_or_path", "seed", "use_cpu", "push_to_hub", "hub_model_id"),
)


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

        show_at_work(trainer.output_dir, config, results["plan"]["encoder"])
    distributed.stop()


class _NoRepeatsLoader(yaml.SafeLoader):
    """Refuses a key that is set twice, where PyYAML would let the second win without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


class _HelpAll(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        whole = argparse.ArgumentParser(parser.prog, description=parser.description)
        add_arguments(whole, show_all=True)
        whole.print_help()
        parser.exit()


def add_arguments(parser: argparse.ArgumentParser, show_all: bool = False) -> None:
    parser.usage = "%(prog)s [--train_file FILE ...] [--unlabeled_file FILE ...] [flags]"
    parser.add_argument("--help_all", action=_HelpAll, nargs=0, help="show every flag, not only the everyday ones")
    parser.add_argument("--config", type=Path, help="a YAML file of these settings and the Trainer's; flags win")
    titles = ("data", "method", "training", "run", "hub", PAPERS_GROUP)
    groups = {title: parser.add_argument_group(title) for title in titles}
    for setting in fields(PSTConfig):
        kind = setting.type
        if get_origin(kind) is dict:  # YAML only
            continue
        form: dict[str, Any] = {"metavar": setting.name.rpartition("_")[2].upper()}
        if get_origin(kind) is list or list[str] in get_args(kind):
            form |= {"nargs": "+", "action": "extend"}
        elif get_origin(kind) is Literal:
            form["metavar"] = "|".join(get_args(kind))
        elif bool in (kind, *get_args(kind)):
            form = {"nargs": "?", "const": True, "metavar": "true|false"}
        shows_default = isinstance(setting.default, str | int | float) and setting.default is not False
        text = setting.metadata["help"] + (f" Default: {setting.default}." if shows_default else "")
        form["help"] = text.replace("%", "%%") if show_all or setting.name in EVERYDAY_FLAGS else argparse.SUPPRESS
        groups[setting.metadata["group"]].add_argument(f"--{setting.name}", default=argparse.SUPPRESS, **form)
    if not show_all:
        parser.epilog = "--help_all also lists the flags for teachers, learning rates and the paper's methods."


def read_config(args: argparse.Namespace) -> PSTConfig:
    """Merge the flags with the YAML file. The file's other keys are `Trainer` settings, which are checked later."""
    ours = {setting.name for setting in fields(PSTConfig)}
    stored = _read_yaml(args.config) if args.config else {}
    given = {name: value for name, value in (stored | vars(args)).items() if name in ours}
    config = PSTConfig(**given)
    # The control of an ablation spells out a default, and would be a run of another method.
    papers = {each.name for each in fields(config) if each.metadata["group"] == PAPERS_GROUP}
    idle = given.keys() & {"architecture", *papers}
    if idle and "method" not in given and set(config.method_settings()) <= {"num_rounds"}:
        logger.warning(f"{min(idle)} is at its default, so it does not select the paper's method. See --method.")
    config.trainer_settings |= {str(name): value for name, value in stored.items() if name not in ours}
    return config


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        stored = yaml.load(path.read_bytes(), _NoRepeatsLoader)
    except FileNotFoundError:
        raise DataError(str(path), "no such file") from None
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}" if error.problem_mark else None
        raise DataError(str(path), f"this is not valid YAML: {error.problem}", where) from error
    except yaml.YAMLError as error:
        raise DataError(str(path), "this is not YAML in UTF-8 or UTF-16") from error
    if not isinstance(stored, dict | None):
        raise DataError(str(path), "it should hold lines of the form `setting: value`")
    return stored or {}
