"""Damage the examples of docs/data.md at random. A reader may answer only with valid records or our own error.

python recipes/fuzz.py --output recipes/results/fuzz.json
python recipes/fuzz.py --only xml --seed 7
"""

import argparse
import gzip
import io
import json
import platform
import random
import re
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pst_hf.data.files.formats import json_rows
from pst_hf.data.files.table import ReadOptions
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.reviews.raw import read_rows
from pst_hf.data.writers import InputColumns, write_records
from pst_hf.errors import PSTError
from pst_hf.text.spans import Record
from pst_hf.utils.files import write_json

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "data.md"

PARSERS = {
    "json": (".json", ".jsonl", ".gz"),
    "csv": (".csv",),
    "xml": (".xml",),
    "conll": (".conll", ".atepc", ".seg"),
    "hash-lines": (".txt",),
    "binary": (".parquet", ".xlsx", ".zip"),
}
PIECES = [
    *(character.encode() for character in "\"'\\,;|\t\r\n =#-<>&[]{}():0\0\x1c\x85\xa0\u0301\u2028\ufeff²٣İß电😀"),
    *(b"\xff", b"\xff\xfe", b"\xe9", b"\\ud83d", b"\\n", b"&#0;", b"&e;", b"<![CDATA[", b"####", b"\n\n", b"[" * 200),
    *(b"-1", b"1e999", b"9" * 5000, b"NaN", b"null", b"None", b"NULL", b"B-", b"I-X", b"O", b"text", b"terms"),
]
VALUES: list[Any] = [
    *(None, True, -1, 0, 5, 2**70, 0.5, float("nan")),
    *("", " ", "x", "😀", "\ud83d", "[", "['\\ud83d']", [], {}),
]
OPTIONS = [
    *[ReadOptions(), ReadOptions(skip_invalid=True)] * 4,
    ReadOptions(labels=("ASPECT",), untyped=True),
    ReadOptions(text_column="text", terms_column="label"),
    ReadOptions(text_column="tokens", skip_invalid=True),
    ReadOptions(text_column=("text", "id")),
    ReadOptions(text_column="reviews.text", skip_invalid=True),
    ReadOptions(terms_column="2", encoding="latin-1"),
]


def documented_examples() -> dict[str, bytes]:
    blocks = re.findall(r'^```\w+ title="(.+?)"\n(.+?)^```', MANUAL.read_text(encoding="utf-8"), re.M | re.S)
    return {name: content.encode() for name, content in blocks}


def examples() -> dict[str, bytes]:
    """Give the manual's examples, and its records in the forms that it cannot show."""
    import openpyxl
    import pyarrow as pa
    import pyarrow.parquet as pq

    documented = documented_examples()
    records = [json.loads(line) for line in documented["records.jsonl"].splitlines()]
    parquet, xlsx, book = io.BytesIO(), io.BytesIO(), openpyxl.Workbook()
    pq.write_table(pa.Table.from_pylist(records), parquet)
    for cells in [("text", "terms"), *((record["text"], json.dumps(record["terms"])) for record in records)]:
        book.active.append(cells)
    book.save(xlsx)
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("all.jsonl", documented["doccano.jsonl"])
    return documented | {
        "records.parquet": parquet.getvalue(),
        "records.xlsx": xlsx.getvalue(),
        "doccano.zip": archive.getvalue(),
        "records.jsonl.gz": gzip.compress(documented["records.jsonl"], mtime=0),
        "wrapped.json": json.dumps({"reviews": records}, indent=1).encode(),
    }


def damage_bytes(content: bytes, rng: random.Random) -> bytes:
    start = rng.randint(0, len(content))
    end = start + rng.choice([0, 0, 1, 1, 3, 20, len(content)])
    elsewhere = rng.randint(0, len(content))
    piece = rng.choice([b"", rng.randbytes(1), content[elsewhere : elsewhere + 30], *rng.choices(PIECES, k=4)])
    return content[:start] + piece + content[end:]


def damage_json(content: bytes, rng: random.Random) -> bytes:
    """Put a wrong value into valid JSON, which gets further into a reader than wrong bytes do."""
    try:
        rows = [json.loads(content)]
    except ValueError:
        rows = [json.loads(line) for line in content.splitlines()]
    if not (places := list(_places(rows))):
        return content
    parent, key = rng.choice(places)
    other_parent, other_key = rng.choice(places)
    value = json.loads(json.dumps(rng.choice([other_parent[other_key], *rng.choices(VALUES, k=3)])))
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = rng.choice([value, value, value, [value], {"text": value}])
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from _places(value[key])


def damage(content: bytes, rng: random.Random) -> bytes:
    keeps_syntax = content[:1] in (b"[", b"{") and rng.random() < 0.6
    for _ in range(rng.choice([1, 1, 2, 4])):
        content = damage_json(content, rng) if keeps_syntax else damage_bytes(content, rng)
    return content


def check_record(record: Record) -> None:
    for term in record["terms"]:
        assert term["start"] >= 0 and term["text"] == record["text"][term["start"] : term["end"]], record
        assert term["text"] and term["text"] == term["text"].strip(), record
    assert all(left["end"] <= right["start"] for left, right in pairwise(record["terms"])), record


def try_damaged(name: str, content: bytes, folder: Path, rng: random.Random) -> bool:
    """Read one damaged copy as raw text and as labelled data, and write both out. True if it gave records."""
    path = folder / rng.choice([name, "input"])
    path.write_bytes(damage(content, rng))
    options = rng.choice(OPTIONS)
    output = folder / f"output{rng.choice(['.jsonl', '.csv', '.parquet'])}"
    # A small limit takes a small file down the paths of a large one.
    limit = rng.choice([50, 10**7])
    with suppress(PSTError), patch.object(json_rows, "MAX_HELD_CHARACTERS", limit):
        rows, columns = list(read_rows(path, options)), InputColumns()
        for row in rows:
            columns.add(row.fields)
        write_records((({"text": row.text, "terms": []}, row.fields) for row in rows), columns, output)
    try:
        records = read_labelled(path, options).records
    except PSTError:
        return False
    for record in records:
        check_record(record)
    write_records(((record, {}) for record in records), InputColumns(), output)
    return True


def main() -> int:
    originals = examples()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARSERS, default=list(PARSERS))
    parser.add_argument("--seconds", type=float, default=180, help="CPU time for each parser")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path)
    args = parser.parse_args()
    crash_sites = set()
    results: dict[str, Counter[str]] = {kind: Counter() for kind in args.only}
    with tempfile.TemporaryDirectory() as folder:
        for kind, outcomes in results.items():
            names = cycle(name for name in originals if name.endswith(PARSERS[kind]))
            deadline = time.process_time() + args.seconds
            while time.process_time() < deadline:
                name = next(names)
                case = f"{args.seed} {name} {outcomes.total()}"
                try:
                    was_read = try_damaged(name, originals[name], Path(folder), random.Random(case))
                    outcomes["read" if was_read else "refused"] += 1
                except Exception as error:
                    outcomes["crashed"] += 1
                    site = type(error), traceback.extract_tb(error.__traceback__)[-1][:2]
                    if site not in crash_sites:
                        crash_sites.add(site)
                        print(f"With random.Random({case!r}):\n{traceback.format_exc()}", file=sys.stderr)
            print(kind, dict(outcomes), flush=True)
    if args.output:
        machine = {"architecture": platform.machine(), "python": platform.python_version()}
        write_json(args.output, {"machine": machine, "seed": args.seed, "seconds": args.seconds, "files": results})
    return int(bool(crash_sites))


if __name__ == "__main__":
    sys.exit(main())
