"""The formats of research corpora: SemEval XML, CoNLL, PyABSA, #### lines and CLUENER."""

import pytest

from pst_hf.errors import DataError

SEMEVAL_2014 = """<?xml version="1.0" encoding="{encoding}"?>
<sentences>
  <sentence id="1">
    <text> Crêpes &amp; cider, yum</text>
    <aspectTerms>
      <aspectTerm term="cider" polarity="neutral" from="10" to="15"/>
      <aspectTerm term="Crêpes " polarity="positive" from="1" to="8"/>
    </aspectTerms>
  </sentence>
  <sentence id="2"><text>We left.</text></sentence>
</sentences>
"""


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-1", "GB18030"])
def test_semeval_2014_keeps_the_text_and_sorts_and_strips_the_terms(read, terms, encoding):
    labelled = read(SEMEVAL_2014.format(encoding=encoding).encode(encoding))
    assert labelled.records[0]["text"] == " Crêpes & cider, yum"
    assert terms(labelled) == [["Crêpes", "cider"], []]
    assert terms(labelled, "polarity") == [["positive", "neutral"], []]


def test_semeval_2016_merges_opinions_on_one_span_and_ignores_null_targets(read, terms):
    labelled = read("""<Reviews><Review><sentences><sentence><text>Tasty but dear wine</text><Opinions>
        <Opinion target="wine" category="DRINKS#QUALITY" polarity="positive" from="15" to="19"/>
        <Opinion target="wine" category="DRINKS#PRICES" polarity="negative" from="15" to="19"/>
        <Opinion target="NULL" polarity="negative" from="40" to="45"/>
        </Opinions></sentence></sentences></Review></Reviews>""")
    assert terms(labelled) == [["wine"]]
    assert terms(labelled, "polarity") == [["conflict"]]
    assert "opinions without a target skipped: 1" in labelled.describe()


@pytest.mark.parametrize(
    "declaration", ['[<!ENTITY e "boo">]', '[<!ENTITY e SYSTEM "{secret}">]', 'SYSTEM "{secret}"']
)
def test_xml_entities_are_neither_expanded_nor_fetched(read, write, declaration):
    secret = write('<!ENTITY e "boo">', "secret.dtd").as_uri()
    body = "<sentences><sentence><text>&e;</text></sentence></sentences>"
    with pytest.raises(DataError, match=r"line 1: .* never expanded or fetched"):
        read(f"<!DOCTYPE sentences {declaration.format(secret=secret)}>{body}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<sentences>\n<sentence><text>a & b</text></sentence></sentences>", "line 2: not valid XML"),
        ("<sentences>\n\n<sentence></sentence></sentences>", "line 3: the sentence has no <text>"),
        ("<?xml version='1.0'?><products/>", "no <sentence> elements"),
        ("<sentences>" + "<a>" * 200, "nested deeper"),
        ("a O\nb O\nc O\n\nd O\ne X-Y\n", "line 6: expected 2 columns .* not 'e X-Y'"),
        ("a O\nb O\nc B-\xa0\n", "line 3: expected 2 columns"),
        ("a b####[([0], [1], '\\ud83d')]\n", "line 1: .* half an emoji"),
        ("a b####[([5], [0], 'POS')]\n", "line 1: the word numbers \\[5\\] do not fit"),
        ("a b####[([0], [1], 'POS')]\nc####[print(1)]\n", "line 2: .* not a JSON or Python list"),
        ("a####a=O\nb####b=O\nc\n", "line 3: the line has no ####"),
    ],
)
def test_a_fault_is_named_with_its_line(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(
    "tags",
    [
        "B-ASP B-ASP I-ASP O B-ASP",
        "I-ASP B-ASP I-ASP O I-ASP",
        "S-ASP B-ASP E-ASP O S-ASP",
        "U-ASP B-ASP L-ASP O U-ASP",
        "B B I O B",
    ],
)
def test_conll_schemes_agree_on_neighbouring_terms_and_a_last_line_without_an_end(read, terms, tags):
    lines = map(" ".join, zip(["soup", "rye", "bread", "and", "ale"], tags.split(), strict=True))
    labelled = read("-DOCSTART- O\n\nGone O\n\n\n" + "\n".join(lines))
    assert terms(labelled) == [[], ["soup", "rye bread", "ale"]]
    assert terms(labelled, "label")[1] == ["ASPECT"] * 3


def test_conll_takes_the_last_column_of_tags_unless_told(read, terms):
    content = "-DOCSTART- -X- -X- O\n\n# a comment\nAda NNP B-NP B-PER\nsang VBD B-VP O\n# SYM O O\n"
    assert read(content).records[0]["text"] == "Ada sang #"
    assert terms(read(content), "label") == [["PER"]]
    assert terms(read(content, terms_column="3"), "label") == [["NP", "VP"]]


def test_conll_skips_a_column_of_token_numbers(read, terms):
    assert terms(read("1\tNew York\tB-LOC\n2\tsleeps\tO\n3\tnot\tO\n")) == [["New York"]]


def test_chinese_characters_are_joined_without_spaces(read, terms):
    labelled = read("4 B-ASP\nK I-ASP\n屏 I-ASP\n很 O\n亮 O\n")
    assert labelled.records[0]["text"] == "4K屏很亮"
    assert terms(labelled) == [["4K屏"]]


def test_pyabsa_repeats_become_one_record_with_every_polarity(read, terms):
    sentence = "lid B-ASP {}\nbad O -999\nbase B-ASP {}\ngood O -999\n\n"
    labelled = read(sentence.format("Negative", -999) + sentence.format(-999, "Positive"))
    assert terms(labelled) == [["lid", "base"]]
    assert terms(labelled, "polarity") == [["negative", "positive"]]


def test_tagged_words_go_back_onto_their_sentence_where_they_fit(read, terms):
    labelled = read(
        "Note: the USB hub isn't = fast.####Note=O ,=O the=O USB=T-NEG hub=T-NEG is=O n't=O ==O fast=O .=O\n"
        "Pricy fan####Pricey=O fan=T-NEU\n"
        "#1 case#####=O 1=O case=T-POS\n"
    )
    texts = ["Note: the USB hub isn't = fast.", "Pricey fan", "#1 case"]
    assert [record["text"] for record in labelled.records] == texts
    assert terms(labelled) == [["USB hub"], ["fan"], ["case"]]
    assert terms(labelled, "polarity") == [["negative"], ["neutral"], ["positive"]]
    assert terms(labelled, "label") == [["ASPECT"]] * 3
    assert "rebuilt from their tagged words, which differ: 1" in labelled.describe()


def test_aste_triplets_that_share_a_term_give_it_once(read, terms):
    labelled = read("The pad thai is hot , fresh####[([1, 2], [4], 'POS'), ([1, 2], [6], 'POS')]\nBye####[]\n")
    assert terms(labelled) == [["pad thai"], []]
    assert terms(labelled, "polarity") == [["positive"], []]


def test_cluener_ends_are_inclusive(read, terms):
    labelled = read([{"text": "小王去了南京", "label": {"name": {"小王": [[0, 1]]}, "address": {"南京": [[4, 5]]}}}])
    assert terms(labelled) == [["小王", "南京"]]
    assert terms(labelled, "label") == [["name", "address"]]


def test_cluener_may_have_the_nulls_that_arrow_adds(read, terms):
    labels = [{"name": {"小王": [[0, 1]], "小李": None}, "address": None}, {"name": None, "address": None}]
    assert terms(read([{"text": "小王来了", "label": label} for label in labels])) == [["小王"], []]


def test_pyabsa_repeats_are_merged_wherever_they_stand(read, terms):
    labelled = read("lid B-ASP Negative\nbase O -999\n\nOh O -999\n\nlid O -999\nbase B-ASP Positive\n")
    assert terms(labelled) == [["lid", "base"], []]


@pytest.mark.parametrize("between", [" ", " -X- _ "])
def test_a_conll_label_may_hold_spaces(read, terms, between):
    rows = [("Dim", "O"), ("rear", "B-Lamps and bulbs"), ("light", "I-Lamps and bulbs")]
    assert terms(read("\n".join(map(between.join, rows))), "label") == [["Lamps and bulbs"]]


def test_quads_give_their_first_part_and_their_sentiment(read, terms):
    labelled = read(
        "A positive waiter####[('waiter', 'positive', 'negative')]\nYum####[['NULL', 'food', 'positive']]\n"
    )
    assert terms(labelled, "polarity") == [["negative"], []]


def test_placeholders_are_filled_in_and_a_broken_group_costs_only_itself(read, terms):
    content = "$T$ and tea\npie\n-1\nOnly $T$\njam\n\npie and $T$\ntea\n1\n"
    with pytest.raises(DataError, match="line 4: a term and its polarity should follow"):
        read(content)
    labelled = read(content, skip_invalid=True)
    assert [record["text"] for record in labelled.records] == ["pie and tea"]
    assert terms(labelled, "polarity") == [["negative", "positive"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "cold tea .\t1,2 DRINK#A 0 0,1\nthe pie is dry .\t1,2 FOOD#A 0 3,4\n"),
        (
            "a.tsv",
            "tea .\t0,1 D#A 0 -1,-1\npie .\t0,1 F#A 0 -1,-1\nold jam , tea\t1,2 F#A 0 0,1\t3,4 D#A 0 0,1\nok\t0\n",
        ),
        ("a.txt", "The [tea]{negative} is cold\n"),
        ("a.xml", "<?xml version='1.0'?><xmi/>"),
        ("a.ann", "T1\tDrink 5 8\ttea\n"),
    ],
)
def test_an_unknown_format_is_pointed_to_the_list_of_formats(read, name, content):
    with pytest.raises(DataError, match=r'"Formats" in docs/data\.md') as refusal:
        read(content, name)
    assert "--" not in refusal.value.cause and "quotation" not in refusal.value.cause
