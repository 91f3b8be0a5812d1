"""What a checklist tells a person who has never labelled anything."""

from collections.abc import Sequence

from pst_hf.data.files.own_tables import CHECKED, CODE, POLARITY, TERM, TYPE


def instructions(has_polarities: bool, types: Sequence[str]) -> dict[str, list[str]]:
    """Give the paragraphs under each heading."""
    steps = [
        "Each row has a sentence from a review, and the terms that a model found in it. Your corrections teach it.",
        f'Correct the terms, one to a cell ("{TERM} 1", "{TERM} 2", …). Copy each as the sentence spells it, add '
        "those that are missing, and delete those that are wrong. Their order and gaps do not matter.",
    ]
    if has_polarities:
        steps.append(
            f'Under "{POLARITY}", give the writer\'s feeling about each term: positive, negative, or neutral for a '
            "mention without one, or a lukewarm one."
        )
    if types:
        steps.append(f'Under "{TYPE}", give each term its type: {", ".join(types)}.')
    steps += [
        f'When the whole row is right, put an x under "{CHECKED}", also if you changed nothing or the sentence has '
        "no terms. Rows without an x are not used, so skip any that you are unsure of.",
        "Stop when you like: the most useful rows come first. Save the file as xlsx or CSV.",
    ]
    example = "battery life (negative) and screen (positive)" if has_polarities else "battery life and screen"
    return {
        "What to do": steps,
        "What is a term?": [
            "If your project has its own rules for what a term is, follow those. Otherwise follow these.",
            "A term names an aspect of what is reviewed: a part, feature, dish, service, member of staff (by role) "
            "or the setting. List each one, with or without an opinion.",
            'Take the whole name ("usb c charging port"), without "the", "my", quantities or words of opinion. '
            'Things joined by "and" are separate terms, unless they are one name.',
            'A verb counts only where it names the aspect: "use" in "easy to use". Adjectives ("cheap") and '
            "pronouns never do.",
            'The reviewed thing as a whole ("laptop", "hotel"), its maker, shops and people\'s names are not terms.',
            f'"Short battery life, but I love the screen on this laptop" has the terms {example}. '
            '"Would buy again" has none.',
        ],
        "Good to know": [
            'A term that stands twice in its sentence counts both times. To mean only one, write "screen (2nd)".',
            f'You may sort, add and delete rows, and add columns such as "notes". Keep the headings, and "{CODE}", '
            "which tells which rows were changed.",
        ],
    }
