import csv
import io
from collections import Counter

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf.cli.main import main
from pst_hf.data.writers import InputColumns, write_records
from pst_hf.errors import DataError
from pst_hf.insights.given import read_groups
from pst_hf.insights.remarks import masked
from pst_hf.insights.topics import gather, term_key
from pst_hf.text.spans import make_term
from pst_hf.utils.files import write_json_lines


def review(text, *terms, score=0.9, **fields):
    spans = sorted((text.index(term), text.index(term) + len(term)) for term in terms)
    return {"text": text, "terms": [make_term(text, *span) | {"score": score} for span in spans], **fields}


REVIEWS = [
    review("Battery died. The battery life is short.", "Battery", "battery life", product="A", stars=1),
    review("Both batteries swell. Nice screen.", "batteries", "screen", product="A", stars=2),
    review("Good battery, dim display.", "battery", "display", product="B", stars="4,5"),
    review("The screen is fine.", "screen", product="B", stars="", score=0.4),
    review("No complaints.", product="", stars="5 stars"),
]


@pytest.fixture
def summarize(tmp_path, monkeypatch, capsys):
    """Gives the table's rows, or the message."""
    monkeypatch.chdir(tmp_path)

    def run(*flags, rows=REVIEWS, file="terms.jsonl"):
        write_json_lines(tmp_path / "terms.jsonl", rows)
        status = main(["summarize", file, *flags])
        out, run.said = capsys.readouterr()
        return run.said if status else list(csv.DictReader(io.StringIO(out)))

    return run


def counts(table):
    return [(row["topic"], int(row["reviews"])) for row in table]


def topics(terms, groups=None, exclude=()):
    spellings = {}
    for term, number in Counter(terms).items():
        spellings.setdefault(term_key(term), Counter())[term] = number
    return {topic: set(keys) for topic, keys in gather(spellings, groups or {}, exclude).items()}


def test_topics_are_ranked_by_reviews_not_by_mentions(summarize):
    table = summarize()
    assert counts(table) == [("battery", 3), ("screen", 2), ("display", 1)]
    assert (table[0]["share"], table[0]["terms"]) == ("0.6", "battery; batteries; battery life")
    quotes = {table[0][f"quote_{number}"] for number in (1, 2, 3)}
    assert quotes == {"Battery died.", "Both batteries swell.", "Good battery, dim display."}


def test_by_and_rating(summarize):
    table = summarize("--by", "Product", "--rating", "STARS")
    assert [[row[name] for name in ("product", "topic", "share", "mean_stars", "rated")] for row in table] == [
        ["(all)", "battery", "0.6", "2.50", "3"],
        ["(all)", "screen", "0.4", "2.00", "1"],
        ["(all)", "display", "0.2", "4.50", "1"],
        ["A", "battery", "1", "1.50", "2"],
        ["A", "screen", "0.5", "2.00", "1"],
        ["B", "battery", "0.5", "4.50", "1"],
        ["B", "display", "0.5", "4.50", "1"],
        ["B", "screen", "0.5", "", "0"],
    ]
    assert table[-1]["quote_1"] == "The screen is fine."


def test_exclude_and_min_score_say_what_they_did(summarize):
    table = summarize("--exclude", "Displays,", "batteries", "hinge", "--min_score", "0.5")
    assert counts(table) == [("battery life", 1), ("screen", 1)]
    assert "Terms with a score under 0.5 were left out: 1" in summarize.said
    assert "No review has these terms of --exclude: 'hinge'." in summarize.said


@pytest.mark.parametrize("name", ["terms.csv", "terms.parquet"])
def test_every_output_of_extract_gives_the_same_table(summarize, tmp_path, name):
    rows = [({key: row[key] for key in ("text", "terms")}, {"stars": row["stars"]}) for row in REVIEWS]
    columns = InputColumns()
    for _, fields in rows:
        columns.add(fields)
    write_records(rows, columns, tmp_path / name)
    flags = ["--rating", "stars", "--min_score", "0.5"]
    assert summarize(*flags, file=name) == summarize(*flags)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        (["Wi-Fi", "wifi", "wi fi", "wifi"], {"wifi": {"wifi"}}),
        (["box", "boxes", "boxes", "knife", "knives"], {"boxes": {"box", "boxes"}, "knife": {"knife", "knives"}}),
        (["lens", "lenses", "graphics"], {"lens": {"lens", "lenses"}, "graphics": {"graphics"}}),
        (["C#", "C++"], {"C#": {"c#"}, "C++": {"c++"}}),
        (["port", "USB ports", "support"], {"port": {"port", "usbports"}, "support": {"support"}}),
        (["speakers", "speaker grille"], {"speakers": {"speakers", "speakergrille"}}),
        (["hard", *["hard drive"] * 20], {"hard": {"hard"}, "hard drive": {"harddrive"}}),
        (["电池", "电池寿命"], {"电池": {"电池", "电池寿命"}}),
        (["fan", "fan", "noise", "fan noise"], {"fan": {"fan", "fannoise"}, "noise": {"noise"}}),
    ],
)
def test_gathering(terms, expected):
    assert topics(terms) == expected


def test_groups_win_and_take_longer_terms_along():
    terms = ["battery", "battery life", "battery door", "cables", "window", "Windows"]
    groups = {"Power": ["batteries", "cable"], "Case": ["battery door"], "OS": ["windows"], "View": ["window"]}
    expected = {"Power": {"battery", "batterylife", "cables"}, "Case": {"batterydoor"}}
    assert topics(terms, groups) == expected | {"OS": {"windows"}, "View": {"window"}}
    assert topics(terms, groups, exclude=["os", "view"]) == expected


@given(st.lists(st.lists(st.sampled_from(["fan", "fans", "s", "Fan", "es", "-", "电", "ss"]), min_size=1, max_size=3)))
def test_every_term_is_in_one_topic(terms):
    texts = [" ".join(words) for words in terms]
    assert sorted(key for keys in topics(texts).values() for key in keys) == sorted(set(map(term_key, texts)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("groups.txt", "Café: 16:9 screen, display\nno: 1,000 keys\n".encode()),
        ("groups.txt", "# mine\r\n\r\nCafé :16:9 screen; display,\r\nno:  1,000 keys  # sic\r\n".encode("utf-8-sig")),
        ("groups.txt", "Café: “16:9 screen”\nno: 1,000 keys\ncafé: display".encode("utf-16")),
        ("groups.yaml", "---\nCafé:\n  - 16:9 screen\n  - 'display'\nno: [\"1,000 keys\"]\n".encode("cp1252")),
        ("groups.csv", "Café: 16:9 screen, display\nno: 1,000 keys\n".encode()),
        ("groups.csv", 'Term;Topic\n16:9 screen;Café\ndisplay;Café\n;\n"1,000 keys";no\n'.encode("cp1252")),
        ("groups.txt", "topic\tterms\nCafé\t16:9 screen, display\nno\t1,000 keys\n".encode()),
    ],
)
def test_groups_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_groups(tmp_path / name) == {"Café": ["16:9 screen", "display"], "no": ["1,000 keys"]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("groups.txt", "a: fan\nb: Fan\n", "line 2: 'Fan' is in 'b' here, and in 'a' on line 1"),
        ("groups.txt", "a: fan\nb = screen\n", "line 2: 'b = screen' has no colon"),
        ("groups.txt", "- fan\n", "line 1: the terms 'fan' have no topic"),
        ("groups.txt", "# nothing\n", "there are no topics"),
        ("groups.json", '{"a": ["fan"]}', "JSON and INI are not read here"),
        ("groups.csv", "group,words\na,fan\n", "needs the columns 'topic' and 'terms'"),
        ("groups.csv", "topic,terms\na,fan,noise\n", "line 2: the row has 3 cells"),
        ("groups.csv", "topic,terms,,\na,fan,noise,heat\n", "line 2: 'noise' is in a column without a name"),
    ],
)
def test_faults_in_groups_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(DataError, match=cause):
        read_groups(tmp_path / name)


def test_the_table_corrected_in_a_spreadsheet_is_a_groups_file(summarize, tmp_path):
    rows = [*REVIEWS, review("=cmd, calc is slow", "=cmd, calc", product="@home")]
    summarize("--by", "product", "--output", "summary.csv", rows=rows)
    with (tmp_path / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.reader(file))
    assert not [cell for row in table for cell in row if cell.startswith(("=", "@"))]
    assert summarize("--groups", "summary.csv", rows=rows) == summarize(rows=rows)

    workbook = openpyxl.Workbook()
    for row in table:
        workbook.active.append([row[0], "screen" if row[:2] == ["(all)", "display"] else row[1], *row[2:]])
    workbook.save(tmp_path / "groups.xlsx")
    assert counts(summarize("--groups", "groups.xlsx", rows=rows)) == [
        ("battery", 3),
        ("screen", 3),
        ("'=cmd, calc", 1),
    ]


def test_a_long_sentence_is_quoted_with_ellipses(summarize):
    quote = summarize(rows=[review("so " * 200 + "the fan " + "on " * 200 + "\ud83d", "fan")])[0]["quote_1"]
    assert quote.startswith("…so so")
    assert quote.endswith("on on…")
    assert " the fan " in quote


@pytest.mark.parametrize(
    ("flags", "rows", "cause"),
    [
        (["--by", "brand"], REVIEWS, "there is no column 'brand'"),
        (["--min_score", "80"], REVIEWS, "from 0 to 1"),
        (["--output", "summary.pdf"], REVIEWS, ".html or .csv"),
        ([], [{"review": "The fan is loud."}], "Give the output of `pst-hf extract`"),
        ([], [REVIEWS[0] | {"text": "Edited since, at some length, in a spreadsheet."}], "line 1: the offsets"),
        ([], [], "there are no rows"),
    ],
)
def test_mistakes_are_named(summarize, flags, rows, cause):
    assert cause in summarize(*flags, rows=rows)


def test_by_given_twice_combines_the_columns(summarize, tmp_path):
    rows = [
        review(f"The fan {n}", "fan", shop=a, team=b) for n, (a, b) in enumerate(["ax", "ax", "ay", ("(all)", "x")])
    ]
    table = summarize("--by", "shop", "--by", "team", rows=rows)
    assert [(row["shop"], row["team"], row["reviews"]) for row in table] == [
        ("(all)", "(all)", "4"),
        ("a", "x", "2"),
        ('"(all)"', "x", "1"),
        ("a", "y", "1"),
    ]
    summarize("--by", "shop", "--by", "team", "--output", "summary.html", rows=rows)
    assert "a / y" in (tmp_path / "summary.html").read_text()


def test_terms_and_quotes_show_no_markup(summarize):
    text = "<p>Fine.</p><p>The <b>battery</b>&nbsp;life isn&#39;t long 😢<br>Bye</p>"
    (row,) = summarize(rows=[review(text, "battery</b>&nbsp;life")])
    assert (row["topic"], row["quote_1"]) == ("battery life", "The battery life isn't long 😢")


@pytest.mark.parametrize(
    "secret",
    [
        "jo.smith+app@mail.example.org",
        "+44 20 7946 0958",
        "(555) 010-4477",
        "06.12.34.56.78",
        "0911223344",
        "555-0104",
    ],
)
def test_addresses_and_phone_numbers_are_masked_in_every_file(summarize, tmp_path, secret):
    rows = [review(f"The fan broke, so reach me at {secret} today.", "fan", secret)]
    summarize("--output", "s.html", "--mentions", "m.csv", rows=rows)
    written = "".join(path.read_text("utf-8") for path in tmp_path.glob("[sm].*"))
    assert f"at {'•' * len(secret)} today" in written
    assert secret not in written


@pytest.mark.parametrize(
    "text",
    ["on 14/03/2025", "2025-03-14 10:30", "from 2019-2024", "£1,250,000", "$1200.50", "10.30-11.45", "v4.556.10005"],
)
def test_dates_and_amounts_are_no_phone_numbers(text):
    assert masked(text) == text


@given(st.text("0123 .-+()@ab\n", max_size=40))
def test_masking_keeps_every_offset(text):
    assert all(new in (old, "•") for old, new in zip(text, masked(text), strict=True))
