"""How well themes agree with the categories that people gave to gold terms and to sentences.

    python recipes/benchmarks/themes.py --data DATA_FOLDER --model builtin --output recipes/results/themes.json

Each sentence is summarized as one review. The settings of the themes were chosen with `--split train`. A term under
"other" counts as wrong. Nothing is drawn at random, so there are no seeds.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from common import machine
from defusedxml import ElementTree

import pst_hf
from pst_hf.utils.files import read_json_lines, write_json

RES16_NAMES = {name: name for name in ("food", "drinks", "service", "ambience")}
RES14_NAMES = ["food", "service", "price", "ambience"]
HOTEL_NAMES = {name: name for name in ("service", "location", "rooms", "facilities", "hotel")}
HOTEL_NAMES |= {"room amenities": "room_amenities", "food and drinks": "food_drinks"}

Records = list[dict[str, Any]]


def read_semeval(path: Path) -> Records:
    """Read sentences with their categories, and terms with theirs: of `FOOD#QUALITY`, the entity."""
    records = []
    for sentence in ElementTree.parse(path).iter("sentence"):
        spans = defaultdict(set)
        for term in (*sentence.iter("Opinion"), *sentence.iter("aspectTerm")):
            if term.get("target") != "NULL":
                spans[int(term.get("from")), int(term.get("to"))].add(term.get("category", "").split("#")[0].lower())
        terms = [{"start": start, "end": end, "categories": own} for (start, end), own in sorted(spans.items())]
        categories = {each.get("category") for each in sentence.iter("aspectCategory")}
        records.append({"text": sentence.findtext("text"), "terms": terms, "categories": categories})
    return records


def read_memd(path: Path) -> Records:
    return [
        row | {"terms": [{"start": t["start"], "end": t["end"], "categories": {t["category"]}} for t in row["terms"]]}
        for row in read_json_lines(path)
    ]


def mentions_of(records: Records, themes: Any) -> Any:
    return pst_hf.summarize([{key: row[key] for key in ("text", "terms")} for row in records], themes=themes).mentions


def themed_terms(records: Records, themes: Any) -> list[tuple[str, set[str]]]:
    """Give each gold term's theme and its gold categories."""
    found = {(m.row, m.start): m.theme for m in mentions_of(records, themes).itertuples() if m.term}
    terms = ((row, term) for row, record in enumerate(records) for term in record["terms"])
    return [(found.get((row, term["start"]), "other"), term["categories"]) for row, term in terms]


def accuracy(records: Records, names: dict[str, str]) -> dict[str, float]:
    """Score the terms that have one of the named categories."""
    terms = [(theme, gold) for theme, gold in themed_terms(records, list(names)) if gold & set(names.values())]
    right = sum(names.get(theme) in gold for theme, gold in terms)
    commonest = Counter(category for _, gold in terms for category in gold).most_common(1)[0][1]
    return {"terms": len(terms), "accuracy": right / len(terms), "always_the_commonest": commonest / len(terms)}


def purity(records: Records) -> dict[str, float]:
    """Score all terms, of any category, by whether their theme's commonest category is their own."""
    terms = themed_terms(records, "auto")
    categories: dict[str, Counter[str]] = defaultdict(Counter)
    for theme, gold in terms:
        categories[theme].update(gold)
    categories.pop("other", None)
    right = sum(max(counts.values()) for counts in categories.values())
    return {"terms": len(terms), "themes": len(categories), "purity": right / len(terms)}


def category_f1(records: Records) -> dict[str, float]:
    """Compute the micro F1 of each sentence's themes against its four categories."""
    gold = {(row, name) for row, record in enumerate(records) for name in record["categories"] & set(RES14_NAMES)}
    mentions = mentions_of(records, RES14_NAMES).query("theme != 'other'")
    scores = {}
    for name, part in (("f1", mentions), ("f1_without_clauses", mentions.query("term != ''"))):
        found = set(zip(part.row, part.theme, strict=True))
        scores[name] = 2 * len(found & gold) / (len(found) + len(gold))
    return {"sentences": len(records), **scores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds semeval/ and memd/hotel/")
    parser.add_argument("--split", choices=("train", "test"), default="test")
    parser.add_argument("--model", help="also score Res14 with this model's terms in place of the gold ones")
    parser.add_argument("--output", type=Path)
    args = parser.parse_args()
    res14, res16 = (read_semeval(args.data / "semeval" / name / f"{args.split}.xml") for name in ("res14", "res16"))
    hotel = read_memd(args.data / "memd" / "hotel" / f"{args.split}.jsonl")
    scores = {
        "res16_given_names": accuracy(res16, RES16_NAMES),
        "hotel_given_names": accuracy(hotel, HOTEL_NAMES),
        "res16_found_themes": purity(res16),
        "hotel_found_themes": purity(hotel),
        "res14_categories_gold_terms": category_f1(res14),
    }
    if args.model:
        found = pst_hf.Extractor.from_pretrained(args.model)([row["text"] for row in res14])
        spans = [[{key: term[key] for key in ("start", "end")} for term in terms] for terms in found]
        extracted = [row | {"terms": terms} for row, terms in zip(res14, spans, strict=True)]
        scores["res14_categories_extracted_terms"] = category_f1(extracted)
    rounded = {name: {key: round(value, 4) for key, value in each.items()} for name, each in scores.items()}
    print(json.dumps(rounded, indent=2))
    if args.output:
        write_json(args.output, {"machine": machine(), "split": args.split, **rounded})


if __name__ == "__main__":
    main()
