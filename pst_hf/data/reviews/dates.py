"""Reading dates as shops and surveys export them, without guessing which number is the day."""

import calendar
import datetime
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import regex

from pst_hf.data.files.table import Reading, RowError, shown
from pst_hf.data.labels.cells import is_no_term

DATE_ORDERS = ("dmy", "mdy", "ymd")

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
    r"(?i)t?(?<!\d)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]\.?m\.?)?\s*(?:z|utc|gmt)?\s*(?:[+-]\d\d:?\d\d)?"
)
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_YEARS = range(1970, 2100)
_LONGEST = 120

# The date that a cell stands for under each order that it allows.
Readings = Mapping[str, datetime.date]


class DateReader:
    """Reads one column's cells, and then settles the order of day and month that fits them all."""

    def __init__(self, reading: Reading, order: str | None = None) -> None:
        self._reading = reading
        self._orders = [order] if order else list(DATE_ORDERS)
        self._is_told = order is not None
        self._decisive = ""
        self._cells: dict[str, Readings] = {}
        self.has_days = False

    def __call__(self, cell: Any) -> Readings | None:
        if is_no_term(cell) or str(cell) == "NaT":
            return None
        text = " ".join(str(cell).split())
        if text not in self._cells:
            readings = self._readings(text) if len(text) <= _LONGEST else {}
            if not readings:
                advice = "It depends on the day of the export" if " ago" in text else "Write it as 2025-03-31"
                raise RowError(f"the date {shown(text)} cannot be read. {advice}")
            if not (orders := [order for order in self._orders if order in readings]):
                rival = f"--date_order {self._orders[0]}" if self._is_told else f"the earlier {shown(self._decisive)}"
                raise RowError(f"the date {shown(text)} has its day and month in another order than {rival}")
            if orders != self._orders:
                self._orders, self._decisive = orders, text
            self._cells[text] = readings
        return self._cells[text]

    def order(self) -> str:
        """Return the order that fits every cell read, or ask which it is if several do."""
        tomorrow = datetime.date.today() + datetime.timedelta(days=1)
        past = [order for order in self._orders if all(each[order] <= tomorrow for each in self._cells.values())]
        # A two-digit year that would lie ahead is no year. A late month may still be a clock's mistake.
        orders = [order for order in self._orders if order != "ymd" or order in past] or self._orders
        for text, readings in self._cells.items():
            if len({readings[order] for order in orders}) > 1:
                choices = " or ".join(f"{written(readings[order])} (--date_order {order})" for order in orders)
                raise self._reading.error(f"is the date {shown(text)} {choices}? No date in the column settles it")
        for text, readings in self._cells.items():
            if not text.startswith(readings[orders[0]].isoformat()[:7]):
                self._reading.remarks.append(f"dates such as {shown(text)} read as {written(readings[orders[0]])}")
                break
        return orders[0]

    def _readings(self, text: str) -> Readings:
        plain = regex.sub(r"\p{M}", "", unicodedata.normalize("NFKD", text)).casefold()
        if regex.fullmatch(r"\d{5,19}(?:\.\d+)?", plain):
            self.has_days = True
            return dict.fromkeys(DATE_ORDERS, day) if (day := _from_number(plain)) else {}
        plain = _TIME.sub(" ", plain)
        numbers = regex.findall(r"[0-9]+", plain)
        # The last, since "mar." is also a Tuesday and a place may come before the date.
        month = next((_MONTHS[word] for word in regex.findall(r"\p{L}+", plain)[::-1] if word in _MONTHS), None)
        if len(numbers) + bool(month) == 2 and sorted(map(len, numbers))[-1] == 4:
            year, *rest = sorted(numbers, key=len, reverse=True)
            first = _date(year, month or rest[0], 1)
            return dict.fromkeys(DATE_ORDERS, first) if first else {}
        if len(numbers) + bool(month) != 3:
            return {}
        self.has_days = True
        if month and len(numbers[0]) == 4:
            options = dict.fromkeys(DATE_ORDERS, _date(numbers[0], month, numbers[1]))
        elif month:
            options = dict.fromkeys(DATE_ORDERS, _date(numbers[1], month, numbers[0]))
        elif len(numbers[0]) == 4:
            options = dict.fromkeys(DATE_ORDERS, _date(*numbers))
        else:
            a, b, c = numbers
            options = {"dmy": _date(c, b, a), "mdy": _date(c, a, b), "ymd": _date(a, b, c)}
        return {order: day for order, day in options.items() if day}


def written(day: datetime.date) -> str:
    """Write a date so that it cannot be misread: 3 April 2025."""
    return f"{day.day} {month_name(day)} {day.year}"


def month_name(day: datetime.date) -> str:
    return _MONTH_NAMES[day.month - 1].split()[0].title()


def _date(year: str, month: str | int, day: str | int) -> datetime.date | None:
    if len(year) not in (2, 4) or len(str(day)) > 2 or len(str(month)) > 2:
        return None
    number = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 70 else 1900)
    is_real = (
        number in _YEARS and 1 <= int(month) <= 12 and 1 <= int(day) <= calendar.monthrange(number, int(month))[1]
    )
    return datetime.date(number, int(month), int(day)) if is_real else None


def _from_number(text: str) -> datetime.date | None:
    """Read a spreadsheet's count of days, 20250331, or Unix time in seconds, or in thousandths of them and finer."""
    digits = text.partition(".")[0]
    if len(digits) == 5:
        day = _EXCEL_EPOCH + datetime.timedelta(days=int(digits))
        return day if day.year in _YEARS else None
    if len(digits) in (8, 14):
        return _date(digits[:4], digits[4:6], digits[6:8])
    if len(digits) in (10, 13, 16, 19):
        with suppress(OverflowError, OSError):
            day = datetime.datetime.fromtimestamp(int(digits[:10]), datetime.UTC).date()
            return day if day.year in _YEARS else None
    return None
