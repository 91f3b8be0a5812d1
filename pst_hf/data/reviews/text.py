"""Find what a reviewer wrote, among the placeholders, translations and replies that sites add to a text."""

from collections.abc import Iterator, Sequence

import regex

from pst_hf.data.files.cells import is_missing_cell, name_key
from pst_hf.data.files.table import counted
from pst_hf.text.cleaning import plain_text

# Whole lines that a site or a person writes in place of an answer, compared by their letters and digits.
_PLACEHOLDER = regex.compile(
    r"no(?:ne|pe|thing|positives?|negatives?|title|text|content|answer|response)?|n(?:a|an|il|ull)|notapplicable"
    r"|(?:thereare)?no(?:further|other|additional|more|written)?(?:comments?|feedback|review|remarks?|suggestions?)"
    r"(?:text|content)?(?:available|provided|given|left|found|atthistime)?(?:forthisreview)?"
    r"|nothing(?:else|more|really|atall|inparticular)?(?:to(?:add|say|report|mention))?|nothanks|nothankyou"
    r"|(?:the|this)(?:user|guest|customer|reviewer)(?:didnt|didnot)(?:write|leave)a\w{0,60}|ratingonly|notprovided"
    r"|deleted|removed|blank|empty|undefined|themediacouldnotbeloaded|(?:one|two|three|four|five|\d)stars?"
    r"|(?:dateofexperience|dateofstay|dateofvisit)\w{0,20}\d{4}|verifiedpurchase"
    r"|\w*thisisanautomatedposting|thisreview(?:is|was|hasbeen)(?:hidden|removed|deleted)\w*|earlyaccessreview"
    r"|yourbrowserdoesnotsupporthtml5video|productreceivedforfree"
    r"|keinea?(?:ngaben?)?|keinkommentar|ka|nichts|nein|rien(?:àsignaler|àdire|àajouter)?|ras|néant|non"
    r"|(?:aucun|pasde|sans)commentaires?|aucune?|nada|ningun[oa]|s[ie][nm]coment[aá]rios?|nenhum"
    r"|niente|nulla|nessuno|nessuncommento|geen(?:commentaar|opmerkingen)?|niets|nvt|brak|нет"
    r"|特?に?(?:なし|ありません)|无|此用户[没未]有?填写评[价论]\w{0,2}|없음"
)
_LONGEST_PLACEHOLDER = 120
# Google puts the translation first and "(Original)" before the other half, or the original first.
_TRANSLATED = regex.compile(
    r"(?i)\((?=[^()\n]{0,25}Google)[^()\n]{0,20}(?:tra[dn]|übersetz|vertaal|перев|翻)[^()\n]{0,25}\)"
)
_ORIGINAL = regex.compile(r"(?i)\([^()\n]{0,10}(?:origin|оригинал|原文)[^()\n]{0,10}\)")
_REPLY = regex.compile(
    r"(?is)(?:(?-i:Response|Reply) from the (?:owner|business)\b"
    r"|(?:^|\n)(?:owner|management|developer|seller)(?:'s)? (?:response|reply):).*"
)
_BADGE = regex.compile(r"^\W*(?:Trip Verified|Not Verified|Verified Review)\s*\|")
_CUT_SHORT = regex.compile(r"(?i)(?:…|\.\.\.)\s*(?:read |show |see )?more\s*$")
# UTF-8 that some program read as Windows-1252 before it saved the file.
_GARBLED = regex.compile("Ã[\xa0-\xbf]|â€|ðŸ")

NOTES = {
    "placeholder": "Ignored a placeholder such as 'No Negative' in {}, and read the rest.",
    "translation": "Read only Google's translation of {}, not the original beside it.",
    "reply": "Ignored the business's reply inside {}.",
}


def own_words(text: str) -> tuple[str, set[str]]:
    """Overwrite with spaces what the reviewer did not say. Also return the kinds of text that went, as in `NOTES`."""
    kinds = set()
    for kind, start, end in _added_parts(text):
        kinds.add(kind)
        text = text[:start] + regex.sub(r"\S", " ", text[start:end]) + text[end:]
    return text, kinds


def has_words(text: str) -> bool:
    return not is_missing_cell(text) and any(map(str.isalpha, plain_text(text).text))


def doubts(texts: Sequence[str]) -> Iterator[str]:
    """Write a note for each kind of damage that an export has done to the texts."""
    for pattern, damage in ((_CUT_SHORT, "cut short at 'More'"), (_GARBLED, "garbled, as in 'donâ€™t',")):
        if damaged := sum(bool(pattern.search(text)) for text in texts):
            yield f"The text of {counted(damaged, 'review')} was {damage} before the file was saved."


def _added_parts(text: str) -> Iterator[tuple[str, int, int]]:
    if translated := _TRANSLATED.search(text):
        original = _ORIGINAL.search(text, translated.end())
        yield "translation", translated.start() if original else 0, translated.end()
        if original:
            yield "translation", original.start(), len(text)
    for kind, pattern in (("reply", _REPLY), ("badge", _BADGE)):
        if match := pattern.search(text):
            yield kind, match.start(), match.end()
    for line in regex.finditer(r"[^\r\n]+", text):
        if len(line[0].strip()) <= _LONGEST_PLACEHOLDER and _PLACEHOLDER.fullmatch(name_key(line[0])):
            yield "placeholder", line.start(), line.end()
