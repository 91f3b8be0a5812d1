"""The Python entry point: from settings and data to a finished model."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from datasets import Dataset

from pst_hf.config import PSTConfig
from pst_hf.data.files.formats.arrow import as_dataset
from pst_hf.data.files.source import Data, is_path
from pst_hf.errors import PSTError
from pst_hf.inference.export import check_can_export, export, missing_packages
from pst_hf.methods import METHODS
from pst_hf.methods.planning import announce, plan_run
from pst_hf.models.folder import REPORT, SPLITS, STAGES, TENSORBOARD, RunFolder, check_holds_model
from pst_hf.publish.card import refresh_card, write_card
from pst_hf.publish.hub import check_can_push, push
from pst_hf.publish.report import write_report
from pst_hf.publish.wording import leak_warning, summary
from pst_hf.run.arguments import check_trainer_settings, training_arguments
from pst_hf.run.data import RunData, load_run_data
from pst_hf.run.delivery import count_leaked, deliver, planned_files
from pst_hf.run.encoders import Encoder, save_new_bilstm
from pst_hf.run.engine import Engine
from pst_hf.run.forecast import Forecast
from pst_hf.run.plan import BILSTM, Plan
from pst_hf.run.results import Results
from pst_hf.run.resuming import explained, open_folder, stored_plan
from pst_hf.run.run import CustomFunctions, Run
from pst_hf.run.store import StageStore
from pst_hf.stages import Difficulty, Filter, NegativeRule, load_pos_tagger
from pst_hf.utils import distributed
from pst_hf.utils.host import as_guest

logger = logging.getLogger(__name__)


class ProgressiveSelfTrainer:
    """Trains an extractor by one of the methods, with a `Trainer` for each stage.

    Args:
        config: The settings. Its files and data sets are read in addition to those given here.
        train_dataset, validation_dataset, test_dataset: Labelled data, in any layout that `pst-hf convert` reads.
        unlabeled_dataset: Raw reviews. Each of the four is a pandas DataFrame, a `datasets.Dataset` or a path.
        difficulty: Takes a sentence's logits, of shape (tokens, tags), and gives a number. Higher is easier.
        negative_rules: By name. Each takes a `stages.Sentence` and one of its terms, and gives wrong terms.
        keep: Takes a row with `text`, `terms` and `acceptance` (a probability for each term), and says whether to
            train on it.

    The last three are parts of the paper's method, so with any of them `auto` is `pst_dis`.
    """

    def __init__(
        self,
        config: PSTConfig | None = None,
        *,
        train_dataset: "Data | None" = None,
        validation_dataset: "Data | None" = None,
        test_dataset: "Data | None" = None,
        unlabeled_dataset: "Data | None" = None,
        difficulty: Difficulty | None = None,
        negative_rules: Mapping[str, NegativeRule] | None = None,
        keep: Filter | None = None,
    ) -> None:
        config = config or PSTConfig()
        datasets = (train_dataset, validation_dataset, test_dataset, unlabeled_dataset)
        self._datasets: dict[str, Dataset] = {}
        files: dict[str, Any] = {}
        for split, data in zip((*SPLITS, "unlabeled"), datasets, strict=True):
            if is_path(data):  # It joins the settings, so that the run's documents can name it.
                named = getattr(config, f"{split}_file")
                if named and not isinstance(named, list):
                    raise PSTError(f"{split}_file and {split}_dataset are both files. Leave one of them out.")
                files[f"{split}_file"] = [*named, data] if named else data
            elif data is not None:
                self._datasets[split] = as_dataset(data, f"{split}_dataset")
        self.config = replace(config, **files)  # a copy, checked again in case it was edited
        self._custom = CustomFunctions(difficulty, negative_rules, keep)
        is_sample = not self._datasets and not self.config.names_data
        self.output_dir = Path(self.config.output_dir or ("out/sample" if is_sample else "out/model")).expanduser()
        self._folder = RunFolder(self.output_dir)

    def train(self) -> dict[str, Any]:
        """Train, or go on training, until `output_dir` is the finished model. Returns what `results.json` holds."""
        config, folder = self.config, self._folder
        check_trainer_settings(config)
        if config.export_onnx:
            check_can_export()
        with as_guest(), ExitStack() as stack, explained(self.output_dir):
            distributed.start(config.use_cpu, config.num_threads, config.trainer_settings.get("ddp_timeout"))
            if config.push_to_hub:
                distributed.on_main(lambda: check_can_push(self._repo_id, config.hub_private_repo))
            distributed.on_main(lambda: stack.enter_context(folder.locked()))
            data = distributed.on_main(lambda: load_run_data(config, self._datasets))
            load = cache(partial(self._load_encoder, data, stack))
            plan = distributed.on_main(lambda: stored_plan(folder, config))
            if plan is None:
                # Each process times itself, and all must follow one plan.
                given = [name for name, digest in self._custom.digests.items() if digest]
                plan = distributed.from_main(plan_run(config, data, load, given))
            self._follow(plan, data, load)
            distributed.on_main(folder.remove_stages)
            if config.push_to_hub:
                self.push_to_hub()
            return distributed.on_main(folder.stored_results)

    def push_to_hub(self, repo_id: str | None = None, *, private: bool | None = None, token: str | None = None) -> str:
        """Upload the finished model, its tokenizer, its card and its ONNX files. Returns the repository's address.

        Args:
            repo_id: By default `hub_model_id`, or else the name of `output_dir`.
            private: Whether a new repository is private. By default `hub_private_repo`.
            token: By default the one from `hf auth login` or `HF_TOKEN`. It is stored nowhere.
        """

        def upload() -> str:
            check_holds_model(self.output_dir)
            self._write_documents()
            is_private = self.config.hub_private_repo if private is None else private
            return push(self.output_dir, repo_id or self._repo_id, private=is_private, token=token)

        with as_guest():
            return distributed.on_main(upload)

    def summary(self) -> str:
        """Return the finished run's table by round, its verdict, and the lines that load the model."""
        return summary(Results.read(self._folder), self.output_dir)

    @property
    def _repo_id(self) -> str:
        return self.config.hub_model_id or self.output_dir.resolve().name

    def _load_encoder(self, data: RunData, stack: ExitStack, name: str) -> Encoder:
        source = None
        if name == BILSTM:  # each process builds the same new one for itself
            source = stack.enter_context(TemporaryDirectory(prefix="pst-hf-"))
            save_new_bilstm(Path(source), self.config, data)
        texts = [record["text"] for record in data.train] or data.pool
        return Encoder.load(name, distributed.device(self.config.use_cpu), texts, source)

    def _follow(self, plan: Plan, data: RunData, load: Callable[[str], Encoder]) -> None:
        """Open the folder, run the plan's method in it, and deliver the model."""
        config, folder, method = self.config, self._folder, METHODS[plan.method](plan)
        # A finished run needs no teachers, and they may have been deleted since.
        is_over = distributed.from_main(folder.finished) and not config.overwrite_output_dir
        encoder, teachers = load(plan.encoder), [] if is_over else [load(name) for name in plan.teachers]
        training_arguments(config, plan, "check", self.output_dir, plan.stages["baseline"])  # refused now, if at all
        pos_tagger = load_pos_tagger(data.language or "und") if method.has_discriminator else None
        if len(set(distributed.gather(pos_tagger is None))) > 1:
            raise PSTError("NLTK's data is on some machines and not on others. Set NLTK_DATA alike on all.")
        store = StageStore(Path(config.stage_cache_dir or self.output_dir / STAGES), bool(config.stage_cache_dir))
        run = Run(Engine(config, plan, store), data.for_plan(plan), encoder, teachers, self._custom, pos_tagger)
        distributed.on_main(lambda: open_folder(folder, run, planned_files(run, method.has_discriminator)))
        if not all(distributed.gather(folder.started)):
            raise PSTError(f"some processes do not see {self.output_dir}. It must be on storage that all share.")
        if distributed.from_main(folder.finished):
            logger.info(f"The run in {self.output_dir} is finished already, so there is nothing to do.")
            distributed.on_main(self._write_documents)
            return
        announce(method, run, Forecast(config, data, load))
        for split, count in count_leaked(run).items():
            logger.warning(leak_warning(split, count, len(run.data.held_out[split])))
        with closing(run.engine.tensorboard) as tensorboard:
            if "tensorboard" in config.report_to:
                distributed.on_main(lambda: folder.claim(TENSORBOARD))
                tensorboard.open(self.output_dir / TENSORBOARD)
            method.run(run)
        deliver(folder, run, self._write_documents)
        can_export = plan.architecture != "bilstm" and not missing_packages()
        if can_export if config.export_onnx is None else config.export_onnx:
            distributed.on_main(self._export)

    def _write_documents(self) -> None:
        """Write the card and the report. Those of a finished run are kept, and only gain a licence given since."""
        folder = self._folder
        (refresh_card if folder.finished else write_card)(folder, self.config)
        if not folder.finished or not (folder.path / REPORT).exists():
            write_report(folder)

    def _export(self) -> None:
        logger.info("Exporting the model to ONNX, for faster extraction. --export_onnx false leaves that out.")
        try:
            export(self.output_dir)
        except (PSTError, OSError) as error:
            logger.warning(f"The model is finished and runs on torch, but was not exported: {error}")
