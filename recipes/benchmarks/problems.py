"""How well `analyze` finds and names the problems in real exports, and whether it tells a planted fault's story.

    python recipes/benchmarks/problems.py --data DATA_FOLDER --work_dir WORK --output recipes/results/problems.json

All labels in `problem_labels.json` are model-labelled. `main_complaints` sorts 100 reviews of each export, drawn at
random from those of four words or more with the lowest ratings, and was made before any output was seen. The others
judge an output, and go by hashes of its names and clauses. What they do not cover is written to `WORK/to_label.txt`,
and counts as wrong. The settings were chosen on other rows of these exports, and on other files.

The two larger exports are sampled, the labelled reviews included. For BERTopic's topics of the same samples, run
`recipes/peers/bertopic_topics.py WORK/{uber_app,bank_apps,ryanair}.csv --output WORK/bertopic.json`, and this again.
`--parts` runs only some measures, and keeps the others in the output. The models' outputs in `--work_dir` are reused.
"""

import argparse
import json
import logging
import random
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import machine, measured_command

import pst_hf
from pst_hf.insights.analysis import Entry
from pst_hf.insights.statistics.groups import compare_groups
from pst_hf.insights.statistics.trends import find_trends
from pst_hf.insights.summary import Summary
from pst_hf.utils.files import digest, read_json, write_json

# The file's columns of text, rating, date and group, and the size of its sample.
EXPORTS = {
    "uber_app": ("content", "score", "at", None, 5000),
    "bank_apps": ("review_text", "rating", "review_date", "bank_name", None),
    "ryanair": ("Comment", "OverallRating", "DatePublished", "TypeOfTraveller", 1000),
}
ASPECTS = {"seat": "SeatComfort", "staff": "CabinStaffService", "food": "Food&Beverages", "ground": "GroundService"}
FIRST, CLAUSES_JUDGED, PLANTED_AMONG, MONTHS, FRENCH_REVIEWS = 15, 6, 5000, 18, 1000
# Names the random sample of clauses. Change it after looking at one, so that the next is judged afresh.
SAMPLE = 4
LABELS = read_json(Path(__file__).with_name("problem_labels.json"))
FAULTS = read_json(Path(__file__).with_name("planted_faults.json"))


class Study:
    def __init__(self, data: Path, work: Path) -> None:
        self._data, self._work, self.to_label = data / "exports", work, list[str]()
        self.sample, self.summary = cache(self._sample), cache(self._summary)

    def _sample(self, export: str) -> pd.DataFrame:
        """Give the export's sample. Its index holds the rows' numbers in the whole file."""
        table = pd.read_csv(self._data / f"{export}.csv", keep_default_na=False, dtype=str)
        text, rating, date, _, size = EXPORTS[export]
        labelled = {row for rows in LABELS[export]["main_complaints"].values() for row in rows}
        rows = sorted(table.sample(frac=1, random_state=0).index, key=lambda row: row not in labelled)[:size]
        table = table.loc[sorted(rows)].rename(columns={text: "text", rating: "rating", date: "date"})
        table.to_csv(self._work / f"{export}.csv", index=False)
        return table

    def analyze(self, table: pd.DataFrame, folder: str = "analysis", **flags: Any) -> Summary:
        return pst_hf.analyze(table, text_column="text", output_dir=self._work / folder, **flags)

    def _summary(self, export: str) -> Summary:
        summary = self.analyze(self.sample(export), rating="rating", date="date", by=EXPORTS[export][3])
        summary.save(self._work / f"{export}-page.html")
        return summary

    def label(self, export: str, kind: str, key: str, shown: str) -> Any:
        if (label := LABELS[export].get(kind, {}).get(hashed := digest(key)[:6])) is None:
            self.to_label.append(f"{export} {kind} {hashed} {shown}")
        return label

    def kinds(self, export: str, entry: Entry) -> list[str]:
        """Give the kinds of complaint that a problem's name fits.

        The first is the one that it states, or "?" if it does not say what is wrong. "@seat" is an aspect of Ryanair.
        """
        name = entry.point.name
        return str(self.label(export, "names", name, f"{name} ({entry.reviews})") or "").split()

    def exports(self) -> dict[str, Any]:
        return {export: self._coverage(export) | self._first_problems(export) for export in EXPORTS}

    def _coverage(self, export: str) -> dict[str, Any]:
        analysis, rows = self.summary(export)._analysis, self.sample(export).index
        main = {row: kind for kind, own in LABELS[export]["main_complaints"].items() for row in own}
        named = {row for row, kind in main.items() if kind not in ("none", "other_language")}
        found = set()
        for entry in analysis.entries_of("problem"):
            own = named & set(rows[analysis.describe(entry)["rows"]])
            found |= {row for row in own if main[row] in self.kinds(export, entry)}
        return {
            "reviews": len(analysis.corpus.texts),
            "problems": len(analysis.entries_of("problem")),
            "of_100_with_a_specific_complaint_in_english": len(named),
            "under_a_fitting_problem": len(found),
        }

    def _first_problems(self, export: str) -> dict[str, Any]:
        first = self.summary(export)._analysis.entries_of("problem")[:FIRST]
        kinds, belong = [self.kinds(export, entry) for entry in first], []
        for entry in first:
            for clause in sorted(entry.point.clauses, key=lambda each: digest([SAMPLE, each.words]))[:CLAUSES_JUDGED]:
                pair = f"{entry.point.name} <- {clause.words}"
                belong.append(bool(self.label(export, "clauses", pair, pair)))
        firsts = [own[0] for own in kinds if own[:1] not in ([], ["?"])]
        return {
            "first_15_names_that_say_what_is_wrong": len(firsts),
            "first_15_pairs_that_are_the_same": sum(firsts[:place].count(kind) for place, kind in enumerate(firsts)),
            "first_15_sampled_clauses": len(belong),
            "first_15_sampled_clauses_that_belong": sum(belong),
            "largest": [[entry.point.name, entry.reviews] for entry in first[:10]],
        }

    def ryanair_aspects(self) -> dict[str, Any]:
        """Compare with the writers' own ratings: for problems, and for complaints under themes of the same names."""
        table, analysis = self.sample("ryanair"), self.summary("ryanair")._analysis
        themes = self.analyze(table, themes=["seat", "staff", "food", "ground service"]).mentions
        scores: dict[str, Any] = {}
        for aspect, column in ASPECTS.items():
            ratings = pd.to_numeric(table[column], errors="coerce").to_numpy()
            entries = [each for each in analysis.entries_of("problem") if f"@{aspect}" in self.kinds("ryanair", each)]
            found = {
                "problems": [row for entry in entries for row in analysis.describe(entry)["rows"]],
                "themes": themes.row[themes.theme.str.startswith(aspect) & (themes.polarity == "negative")],
            }
            scores[aspect] = {"rate_it_1_or_2": int((is_low := ratings <= 2).sum())}
            for name, rows in found.items():
                has_it = np.isin(np.arange(len(table)), rows) & ~np.isnan(ratings)
                shares = {"recall": has_it[is_low].mean(), "precision": is_low[has_it].sum() / max(1, has_it.sum())}
                scores[aspect][name] = {key: round(float(share), 3) for key, share in shares.items()}
        return scores

    def planted(self) -> dict[str, int]:
        """Plant 25 reports of a fault in the last month, and 45 of another in three months of the year before."""
        counts = {"seeds": 20, "new_fault_in_the_first_three_and_new": 0, "ended_episode_is_over": 0}
        for seed in range(counts["seeds"]):
            export, rng = list(FAULTS)[seed % 2], random.Random(seed)
            new, ended = FAULTS[export]["new"], FAULTS[export]["ended"] * 3
            table = self.sample(export).sample(PLANTED_AMONG - len(new) - len(ended), random_state=seed)
            texts, ratings = [*new, *ended, *table.text], [*rng.choices("112", k=len(new + ended)), *table.rating]
            months = [MONTHS - 1] * len(new) + rng.choices(range(9, 12), k=len(ended))
            months += rng.choices(range(MONTHS), k=len(table))
            dates = [f"{pd.Period('2024-01') + month}-{rng.randint(1, 28):02}" for month in months]
            planted = pd.DataFrame({"id": range(len(texts)), "text": texts, "rating": ratings, "date": dates})
            found = self.analyze(planted, rating="rating", date="date", id="id").problems
            fault, episode = (
                found.loc[found.rows.map(set(rows).intersection).map(len).idxmax()]
                for rows in (range(len(new)), range(len(new), len(new + ended)))
            )
            counts["new_fault_in_the_first_three_and_new"] += bool(fault.status == "new" and fault["rank"] <= 3)
            counts["ended_episode_is_over"] += episode.status == "over"
        return counts

    def shuffled(self) -> dict[str, int]:
        tally, pages = self.summary("bank_apps")._analysis.tally, 0
        assert tally.timeline
        for rng in map(np.random.default_rng, range(200)):
            timeline = replace(tally.timeline, periods=rng.permutation(tally.timeline.periods))
            trends = find_trends(drawn := replace(tally, timeline=timeline, members=rng.permutation(tally.members)))
            pages += bool(trends or compare_groups(drawn, trends)[0])
        return {"pages": 200, "with_a_status_or_group_finding": pages}

    def _insurers(self) -> pd.DataFrame:
        table = pd.read_csv(self._data / "insurers_fr.csv").dropna()
        return table.sample(frac=1, random_state=0).head(FRENCH_REVIEWS)

    def french_time(self) -> dict[str, Any]:
        """Time a first `analyze` of the same reviews in French and in English, each in a process of its own."""
        self._insurers().to_csv(file := self._work / "insurers.csv", index=False)
        shutil.rmtree(folder := self._work / "insurers", ignore_errors=True)
        flags = ["--rating", "note", "--date", "date_publication", "--output_dir", folder, "--num_threads", 1]
        seconds = {
            name: measured_command("analyze", file, "--text_column", column, "--output", folder / "timed.html", *flags)
            for name, column in (("english", "avis_en"), ("french", "avis"))
        }
        cpu = {name: each["cpu_seconds"] for name, each in seconds.items()}
        return {"reviews": FRENCH_REVIEWS, "cpu_seconds": cpu, "ratio": round(cpu["french"] / cpu["english"], 2)}

    def french(self) -> dict[str, Any]:
        """Compare the same reviews in French and in English. Two problems match if their names' first kinds do."""
        table = self._insurers()
        is_french = np.arange(len(table)) % 2 == 0
        texts = {"french": table.avis, "english": table.avis_en, "mixed": table.avis.where(is_french, table.avis_en)}
        table["language"] = np.where(is_french, "French", "English")
        found = {}
        for name, text in texts.items():
            by = "language" if name == "mixed" else "produit"
            found[name] = self.analyze(
                table.assign(text=text), "insurers", rating="note", date="date_publication", by=by
            )
            found[name].save(self._work / f"insurers-{name}.html")
        first = {name: found[name]._analysis.entries_of("problem")[:10] for name in ("french", "english")}
        kinds = {name: [self.kinds("insurers", entry)[:1] for entry in own] for name, own in first.items()}
        return {
            "reviews": len(table),
            "first_10_that_match": sum(k in kinds["english"] and k not in ([], ["?"]) for k in kinds["french"]),
            "group_findings_by_language": int((found["mixed"].findings.kind == "group").sum()),
            **{name: [[entry.point.name, entry.reviews] for entry in own] for name, own in first.items()},
        }


def main() -> None:
    parts = ("exports", "ryanair_aspects", "planted", "shuffled", "french_time", "french")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds exports/")
    parser.add_argument("--work_dir", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    args.work_dir.mkdir(parents=True, exist_ok=True)
    study, results = Study(args.data, args.work_dir), read_json(args.output) if args.output.exists() else {}
    if (peer := args.work_dir / "bertopic.json").exists():
        results["bertopic"] = read_json(peer)
    for part in args.parts:
        measure: Callable[[], Any] = getattr(study, part)
        results[part] = measure()
        results.setdefault("machines", {})[part] = machine("scipy")
        print(part, json.dumps(results[part], ensure_ascii=False), flush=True)
        write_json(args.output, results)
        (args.work_dir / "to_label.txt").write_text("\n".join(dict.fromkeys(study.to_label)), encoding="utf-8")


if __name__ == "__main__":
    main()
