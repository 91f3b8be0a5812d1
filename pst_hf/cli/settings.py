"""`PSTConfig` from flags and a YAML file."""

import argparse
import logging
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml

from pst_hf.config import PSTConfig
from pst_hf.errors import DataError
from pst_hf.methods import SelfTrainingSettings

logger = logging.getLogger(__name__)

# The flags that most people need, which the help lists first.
MAIN_FLAGS = (
    *("train_file", "unlabeled_file", "test_file", "output_dir", "unlabeled_text_column", "time_budget"),
    *("method", "model_name_or_path", "sentiment", "push_to_hub"),
)


class _NoRepeatsLoader(yaml.SafeLoader):
    """Refuses a key that is set twice, where PyYAML would let the second win without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    groups = {"main flags": parser.add_argument_group("main flags")}
    declared = {setting.name: setting for setting in sorted(fields(PSTConfig), key=_help_order)}
    for setting in (declared[name] for name in dict.fromkeys([*MAIN_FLAGS, *declared])):
        kind, group = setting.type, "main flags" if setting.name in MAIN_FLAGS else setting.metadata["group"]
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
        if group not in groups:
            groups[group] = parser.add_argument_group(group)
        groups[group].add_argument(
            f"--{setting.name}", default=argparse.SUPPRESS, help=text.replace("%", "%%"), **form
        )
    groups["run"].add_argument(
        "--config", type=Path, help="A YAML file of these settings and the Trainer's. Flags win."
    )


def _help_order(setting: Field[Any]) -> tuple[bool, bool]:
    """Sort the data's settings first, and those of the paper's methods last."""
    return setting.name in SelfTrainingSettings.__annotations__, setting.metadata["group"] != "data"


def read_config(args: argparse.Namespace) -> PSTConfig:
    """Merge the flags with the YAML file. The file's other keys are `Trainer` settings, which are checked later."""
    ours = {setting.name for setting in fields(PSTConfig)}
    stored = _read_yaml(args.config) if args.config else {}
    given = {name: value for name, value in (stored | vars(args)).items() if name in ours}
    config = PSTConfig(**given)
    # The control of an ablation spells out a default, and would be a run of another method.
    idle = given.keys() & {"architecture", *(each.name for each in fields(SelfTrainingSettings))}
    if idle and "method" not in given and not config.method_settings():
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
