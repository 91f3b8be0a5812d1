"""Read dates as shops, surveys and spreadsheets export them, without guessing which number is the day."""

import datetime
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, get_args

import regex

from pst_hf.data.files.cells import cell_text, is_missing_cell
from pst_hf.data.files.table import Reading, RowError, counted, shown
from pst_hf.errors import PSTError

DATE_ORDERS = ("dmy", "mdy", "ymd")
Precision = Literal["day", "week", "month", "quarter", "year"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)

# English, German, French, Spanish, Italian, Portuguese and Dutch. Any start of three letters or more will do.
_MONTH_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # It begins both juin and juillet.
}
_TIME = regex.compile(
    r"t?(?<!\d)(?:\d\d?[:h]\d\d(?::\d\d(?:[.,]\d+)?)?|(?<=\d{4},? )\d\d?\.\d\d(?:\.\d\d)?$|\d\d?(?= ?[ap]m\b))"
    r"\s*(?:[ap]\.? ?m\.?)?\s*(?:z|utc|gmt)?\s*(?:[+-]\d\d?(?::?\d\d)?\b)?(?:\s*\(.*\))?"
)
_QUARTER = r"(?<!\p{L})(?:q|t|qtr|quarter|quartal|trim|trimestre)(?!\p{L})|季度|四半期"
_WEEK = r"(?<!\p{L})(?:[ck]?w|wk|week|woche|semaine|semana|settimana)(?!\p{L})|周|週"
# What databases and spreadsheets write for "no date".
_NO_DATE = regex.compile(r"0|-1|(?:0000|0001|1899|1900|9999|1970-01-01|1969-12-31|0?[01].0?[01].19[07]0)(?!\d).*")
_STORED_DATE = regex.compile(r"\d{4}-|\d{5}(?!\d)")
_TYPED_DATE = regex.compile(r"\d\d?[-/.]\d\d?[-/.]")
_EXCEL_EPOCH, _UNIX_EPOCH = datetime.date(1899, 12, 30), datetime.date(1970, 1, 1)
_YEARS = range(1970, 2100)
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_LONGEST = 120
# Dates that are coarser than the others, or in the future, are ignored if they are fewer than this.
_STRAY_SHARE = 0.1


class Period(NamedTuple):
    first_day: datetime.date
    precision: Precision = "day"


# The period that a cell stands for under each order of day and month that it allows.
Readings = Mapping[str, Period]


class DateReader:
    """Reads one column's cells, and then settles the order of day and month that fits them all."""

    def __init__(self, reading: Reading, order: str | None = None, column: str = "") -> None:
        self._reading = reading
        self._orders = [order] if order else list(DATE_ORDERS)
        self._column = column.casefold()
        self._decided_by = f"--date_order {order}" if order else ""  # The flag, or the last cell to rule an order out.
        self._cells: dict[str, Readings] = {}

    def add(self, cell: Any) -> str:
        """Check a cell, and return the text under which `settle` gives its period."""
        text = cell_text(cell)
        if text in self._cells or is_missing_cell(text) or _NO_DATE.fullmatch(text):
            return text
        if not (readings := _readings(text, self._column, self._orders == ["ymd"]) if len(text) <= _LONGEST else {}):
            advice = "It depends on the day of the export" if " ago" in text else "Write it as 2025-03-31"
            raise RowError(f"the date {shown(text)} cannot be read. {advice}")
        if not (orders := [order for order in self._orders if order in readings]):
            raise RowError(f"the date {shown(text)} has its day and month in another order than {self._decided_by}")
        if orders != self._orders:
            self._orders, self._decided_by = orders, f"the earlier {shown(text)}"
        self._cells[text] = readings
        return text

    def settle(self) -> dict[str, Period]:
        """Return each cell's period under the order that fits every cell, or ask which it is if several do."""
        past = [o for o in self._orders if not any(_is_future(each[o]) for each in self._cells.values())]
        # A two-digit year that would lie ahead is no year. A late month may still be a clock's mistake.
        orders = [order for order in self._orders if order != "ymd" or order in past] or self._orders
        for text, readings in self._cells.items():
            if len({readings[order] for order in orders}) > 1:
                choices = " or ".join(f"{written(readings[o].first_day)} (--date_order {o})" for o in orders)
                raise self._reading.error(f"is the date {shown(text)} {choices}? No date in the column settles it")
        periods = {text: readings[orders[0]] for text, readings in self._cells.items()}
        if typed := [text for text, (day, _) in periods.items() if not text.startswith(day.isoformat()[: len(text)])]:
            example = min(typed, key=lambda text: (periods[text][0].day == periods[text][0].month, text))
            day, precision = periods[example]
            meaning = written(day) if precision == "day" else f"the {precision} that begins on {written(day)}"
            self._reading.remarks.append(f"dates such as {shown(example)} were read as {meaning}")
        return periods | self._swapped_back(periods)

    def _swapped_back(self, periods: Mapping[str, Period]) -> dict[str, Period]:
        """Undo what a spreadsheet does to another country's dates: it swaps those it can, and leaves the others."""
        days = {text: day for text, (day, precision) in periods.items() if precision == "day"}
        converted = {text: day for text, day in days.items() if _STORED_DATE.match(text)}
        left = {day for text, day in days.items() if _TYPED_DATE.match(text)}
        if not (converted and left) or any(d.day > 12 for d in converted.values()) or any(d.day <= 12 for d in left):
            return {}
        swapped = {text: day.replace(month=day.day, day=day.month) for text, day in converted.items()}

        def distance(others: Mapping[str, datetime.date]) -> int:
            return sum(min(abs(day - other).days for other in left) for day in set(others.values()))

        # Where the dates fill whole years, both readings are about as near to the others, and the pattern decides.
        if distance(swapped) >= distance(converted) * (2 if min(len(converted), len(left)) >= 5 else 1):
            return {}
        self._reading.remarks.append("a spreadsheet had swapped day and month wherever it could, and this was undone")
        return {text: Period(day) for text, day in swapped.items()}


def at_one_precision(periods: Sequence[Period], notes: list[str]) -> tuple[dict[Period, datetime.date], Precision]:
    """Map the reviews' periods to the first days of periods of one length. Those that are ignored are left out."""
    counts = Counter(precision for _, precision in periods)
    precision = [each for each in PRECISIONS if counts[each] >= _STRAY_SHARE * len(periods)][-1]
    kept = [period for period in periods if PRECISIONS.index(period.precision) <= PRECISIONS.index(precision)]
    if vague := len(periods) - len(kept):
        notes.append(f"Ignored {counted(vague, 'date')} that did not give the {precision}.")
    if 0 < (future := sum(map(_is_future, kept))) < _STRAY_SHARE * len(periods):
        kept = [period for period in kept if not _is_future(period)]
        notes.append(f"Ignored {counted(future, 'date')} in the future.")
    # A spreadsheet stores "March 2025" as 1 March 2025.
    if len(days := {day for day, _ in kept}) > 2:
        fitting = [each for each in PRECISIONS[2:] if all(_first_day(day, each) == day for day in days)]
        precision = max([precision, *fitting], key=PRECISIONS.index)
    return {period: _first_day(period.first_day, precision) for period in kept}, precision


def date_range(since: Any, until: Any, order: str | None) -> tuple[datetime.date, datetime.date]:
    """Return the first day of `since` and the last day of `until`, so that `2024` stands for the whole year."""
    first = _one_period("since", since, order).first_day if since else datetime.date.min
    last, precision = _one_period("until", until, order) if until else Period(datetime.date.max)
    while precision != "day" and _first_day(day := last + datetime.timedelta(1), precision) != day:
        last = day
    if first > last:
        raise PSTError(f"--since {since} is later than --until {until}.")
    return first, last


def _one_period(flag: str, value: Any, order: str | None) -> Period:
    readings = _readings(cell_text(value))
    if len(periods := {period for each, period in readings.items() if order in (None, each)}) != 1:
        raise PSTError(f"write --{flag} as 2025-03-31, 2025-03 or 2025, not as {shown(value)}.")
    return periods.pop()


def _first_day(day: datetime.date, precision: Precision) -> datetime.date:
    if precision in _MONTHS_IN:
        return day.replace(month=day.month - (day.month - 1) % _MONTHS_IN[precision], day=1)
    return day - datetime.timedelta(day.weekday() if precision == "week" else 0)


def _is_future(period: Period) -> bool:
    return period.first_day > datetime.date.today() + datetime.timedelta(days=1)


def month_in(text: str) -> int | None:
    """Find the last month's name in a text. "mar." is also a Tuesday, and a place may come before the date."""
    return next((_MONTHS[word] for word in regex.findall(r"\p{L}+", _plain(text))[::-1] if word in _MONTHS), None)


def _plain(text: str) -> str:
    return regex.sub(r"\p{M}", "", unicodedata.normalize("NFKD", text)).casefold()


def _readings(text: str, column: str = "", is_year_first: bool = False) -> Readings:
    plain = regex.sub(r"^(\d{4})(\d\d)$", r"\1-\2", _TIME.sub(" ", _plain(text)).strip())
    numbers, month = regex.findall(r"[0-9]+", plain), month_in(plain)
    if number := regex.fullmatch(r"(\d{5}|\d{7,19})(?:[.,]\d+)?|/date\((\d{13}).*", plain):
        period = _from_number(number[1] or number[2])
    elif regex.search(r"(?<!\p{L})(?:q|k?w|wk|week) ?\d", plain):  # "Q3 2024 (Jul-Sep)" is no day.
        period = _numbered_period(plain, numbers, column)
    elif month and len(numbers) == 1:
        # Excel writes January 2025 as "Jan-25", and 25 January of no year as "25-Jan".
        is_year = len(numbers[0]) == 4 or is_year_first or regex.fullmatch(r"\p{L}+\.?(?:[-/]| ?['’])\d\d", plain)
        period = _period(numbers[0], month, 1, "month") if is_year else None
    elif month and len(numbers) == 2:
        year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
        period = _period(year, month, day)
    elif month or len(numbers) != 3:
        period = None if month else _numbered_period(plain, numbers, column)
    elif len(numbers[0]) == 4:
        period = _period(*numbers)
    else:
        a, b, c = numbers
        options = {"dmy": _period(c, b, a), "mdy": _period(c, a, b), "ymd": _period(a, b, c)}
        return {order: option for order, option in options.items() if option}
    return dict.fromkeys(DATE_ORDERS, period) if period else {}


def _numbered_period(text: str, numbers: Sequence[str], column: str) -> Period | None:
    """Read a year, or a numbered quarter, month or week of one. Of `2024-3`, the column's name tells which."""
    if regex.fullmatch(r"\d{4}", text):
        return _period(text, 1, 1, "year")
    if len(numbers) < 2 or regex.search(r"fy|fiscal", text):  # A financial year begins in a month that we do not know.
        return None
    unit = text if regex.search(f"{_QUARTER}|{_WEEK}", text) else column
    year, number = sorted(numbers[:2], key=len, reverse=True)
    if regex.search(_QUARTER, unit):
        return _period(year, 3 * int(number) - 2, 1, "quarter") if len(numbers) == 2 else None
    if len(year) != 4 or int(year) not in _YEARS:
        return None
    if regex.search(_WEEK, unit):
        with suppress(ValueError, OverflowError):
            return Period(datetime.date.fromisocalendar(int(year), int(number), 1), "week")
    elif len(numbers) == 2 and not regex.search(r"[a-ln-z]", text):  # Other letters, as in "H1", name other periods.
        return _period(year, number, 1, "month")
    return None


def _from_number(digits: str) -> Period | None:
    """Read a spreadsheet's count of days, 20250331, or Unix time in seconds, or in thousandths of them and finer."""
    if len(digits) in (8, 12, 14) and digits.startswith(("19", "20")):
        return _period(digits[:4], digits[4:6], digits[6:8])
    if len(digits) == 5:
        day = _EXCEL_EPOCH + datetime.timedelta(days=int(digits))
    else:
        day = _UNIX_EPOCH + datetime.timedelta(seconds=int(digits[:10]))
    return Period(day) if len(digits) in (5, 10, 13, 16, 19) and day.year in _YEARS else None


def _period(year: str, month: str | int, day: str | int, precision: Precision = "day") -> Period | None:
    number = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 70 else 1900)
    if len(year) in (2, 4) and number in _YEARS and len(str(day)) <= 2 and len(str(month)) <= 2:
        with suppress(ValueError):
            return Period(datetime.date(number, int(month), int(day)), precision)
    return None


def written(day: datetime.date) -> str:
    """Write a date so that it cannot be misread: 3 April 2025."""
    return f"{day.day} {month_name(day)} {day.year}"


def month_name(day: datetime.date) -> str:
    return _MONTH_NAMES[day.month - 1].split()[0].title()
