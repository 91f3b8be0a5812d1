"""Kill runs at random moments, resume them, and compare them with an unbroken run. Linux and macOS.

    python recipes/kill_and_resume.py ENCODER --output recipes/results/kill_and_resume.json

The runs are short ones on the built-in sample. ENCODER is any model; `tiny` makes the random one of the tests.
"""

import argparse
import multiprocessing
import random
import sys
import tempfile
import time
from importlib import import_module
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

from pst_hf import ProgressiveSelfTrainer, PSTConfig
from pst_hf.inference.onnx_backend import weights_mark
from pst_hf.models.folder import RunFolder
from pst_hf.utils.files import digest, read_json, write_json

STEPS = {"baseline": 40, "pretrain": 15, "finetune": 15, "discriminator": 24}


def train(encoder: str, folder: Path, begun: Event) -> None:
    sys.stderr = folder.with_suffix(".log").open("a")
    config = PSTConfig(
        method="pst_dis",
        model_name_or_path=encoder,
        output_dir=str(folder),
        max_unlabeled_samples=120,
        learning_rate=5e-3,
        stages={name: {"max_steps": steps} for name, steps in STEPS.items()},
        trainer_settings={"save_steps": 5},
        select="last",
        num_threads=1,
    )
    begun.set()
    ProgressiveSelfTrainer(config).train()


def run(encoder: str, folder: Path, kill_after: float | None = None) -> float | None:
    """The seconds that the run took, or None if it was killed."""
    context = multiprocessing.get_context("forkserver")
    # So that the random moments fall in the run, not in its imports.
    context.set_forkserver_preload(["__main__", "pst_hf.trainer", "transformers.models.bert.modeling_bert", "nltk"])
    begun = context.Event()
    process = context.Process(target=train, args=(encoder, folder, begun))
    process.start()
    begun.wait()
    started = time.perf_counter()
    process.join(kill_after)
    if process.is_alive():
        process.kill()
        process.join()
        return None
    if process.exitcode:
        sys.exit(folder.with_suffix(".log").read_text())
    return time.perf_counter() - started


def outcome(folder: Path) -> str:
    results = read_json(folder / "results.json")
    scores = [results["baseline"], results["final"], [{**each, "seconds": 0} for each in results["rounds"]]]
    return digest([scores, [weights_mark(path) for path in sorted(folder.rglob("*.safetensors"))]])


def whereabouts(folder: Path) -> str:
    if unfinished := list(folder.glob("stages/*.partial")):
        return unfinished[0].name.rpartition("-")[0]
    return "finished" if RunFolder(folder).finished else "between stages" if RunFolder(folder).started else "starting"


def build_tiny_encoder(folder: Path) -> str:
    sys.path.insert(0, str(Path(__file__).parents[1]))
    return str(import_module("tests.tiny").build_encoder(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("encoder")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    kills: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        encoder = build_tiny_encoder(scratch / "encoder") if args.encoder == "tiny" else args.encoder
        duration = run(encoder, scratch / "unbroken") or 0
        while len(kills) < args.kills:
            folder, share = Path(tempfile.mkdtemp(dir=scratch)), rng.random()
            if run(encoder, folder, kill_after=share * duration) is None:
                during = whereabouts(folder)
                run(encoder, folder)
                same = outcome(folder) == outcome(scratch / "unbroken")
                kills.append({"share_of_run": round(share, 3), "during": during, "same_weights_and_scores": same})
                print(kills[-1], flush=True)
    write_json(args.output, {"encoder": args.encoder, "seed": args.seed, "kills": kills})
    sys.exit(not all(kill["same_weights_and_scores"] for kill in kills))


if __name__ == "__main__":
    main()
