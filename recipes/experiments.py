"""Run tables of experiments, or write their results into docs/results.md and docs/paper.md.

    python recipes/experiments.py run methods --size cpu --data DATA_FOLDER
    python recipes/experiments.py report

The same command resumes. Runs share the stages that they have in common. Flags that are not listed here go to
`pst-hf train`. Those that could change a result need a --results_dir of their own.
"""

import argparse
import sys
from pathlib import Path

from study import running
from study.grid import GRID, experiments, stored_runs

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "recipes" / "results"
MACHINE_FLAGS = {"use_cpu", "num_threads", "micro_batch_tokens", "report_to"}


def _slice(text: str) -> slice:
    part, parts = map(int, text.split("/"))
    if not 1 <= part <= parts:
        raise ValueError(text)
    return slice(part - 1, None, parts)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    run, report = (commands.add_parser(name, allow_abbrev=False) for name in ("run", "report"))
    run.add_argument("tables", nargs="+", choices=GRID["tables"])
    run.add_argument("--size", choices=GRID["sizes"], default="cpu")
    run.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    run.add_argument("--data_sets", nargs="+", help="only these")
    run.add_argument("--variants", nargs="+", help="only these")
    run.add_argument("--slice", type=_slice, default=slice(None), help="2/3 takes the second of every three runs")
    run.add_argument("--data", type=Path, default=Path("data"), help="what the configs call data/")
    run.add_argument("--work_dir", type=Path, default=Path("out/experiments"), help="for models and stages")
    run.add_argument("--dry_run", action="store_true", help="list the runs that are left")
    report.add_argument("--docs", type=Path, default=ROOT / "docs")
    for command in (run, report):
        command.add_argument("--results_dir", type=Path, default=RESULTS)
    return parser


def main(argv: list[str] | None = None) -> None:
    parser = _parser()
    args, train_flags = parser.parse_known_args(argv)
    if args.command == "report":
        from study.page import write_pages

        write_pages(parser.parse_args(argv).docs, args.results_dir)
        return
    changed = {flag[2:].partition("=")[0] for flag in train_flags if flag.startswith("--")} - MACHINE_FLAGS
    if taken := changed & {"seed", "config", "output_dir", "stage_cache_dir"}:
        parser.error(f"--{min(taken)} is set for each run. See --seeds and --work_dir.")
    if changed and args.results_dir.resolve() == RESULTS.resolve():
        parser.error(f"with --{min(changed)} these would not be the published runs. Give another --results_dir.")
    chosen = list(dict.fromkeys(each for table in args.tables for each in experiments(table, args.size, args.seeds)))
    for field, wanted in {"data_set": args.data_sets, "variant": args.variants}.items():
        known = {getattr(each, field) for each in chosen}
        if unknown := set(wanted or []) - known:
            parser.error(f"these tables have no {', '.join(sorted(unknown))}, only {', '.join(sorted(known))}")
        chosen = [each for each in chosen if getattr(each, field) in (wanted or known)]
    failed, done = [], stored_runs(args.results_dir)
    for experiment in chosen[args.slice]:
        if experiment.name in done:
            continue
        print(experiment.name, flush=True)
        if not args.dry_run and not running.run(experiment, args.data, args.work_dir, args.results_dir, train_flags):
            failed.append(experiment.name)
    if failed:
        sys.exit(f"These runs failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
