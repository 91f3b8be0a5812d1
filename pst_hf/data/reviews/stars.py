"""The ratings of the reviews that the pool's sentences come from."""

from collections.abc import Iterable, Mapping

from pst_hf.data.files.columns import require_column
from pst_hf.data.files.table import Reading, RowError
from pst_hf.data.reviews.ratings import RatingReader
from pst_hf.data.reviews.raw import Row
from pst_hf.errors import PSTError
from pst_hf.text.spans import without_surrogates


class Stars:
    """Notes the rating of each row that passes through it. Only a hash of the text is kept, since files are large."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._ratings: dict[int, float] = {}

    def note(self, rows: Iterable[Row], reading: Reading) -> Iterable[Row]:
        read, column = RatingReader(reading), None
        for number, row in enumerate(rows, start=1):
            column = column or require_column(list(row.fields), self._column, reading)
            try:
                if (rating := read(row.fields.get(column))) is not None:
                    self._ratings[hash(without_surrogates(row.text))] = rating
            except RowError as error:
                raise reading.error(str(error), f"review {number}") from error
            yield row

    def shares(self, reviews: Mapping[str, str]) -> dict[str, float]:
        """Place each sentence, given its review, from 0 at the lowest rating seen to 1 at the highest."""
        low, high = min(self._ratings.values(), default=0), max(self._ratings.values(), default=0)
        if low == high:
            raise PSTError(f"the column {self._column!r} has fewer than two different ratings, so it teaches nothing.")
        ratings = {sentence: self._ratings.get(hash(review)) for sentence, review in reviews.items()}
        return {sentence: (rating - low) / (high - low) for sentence, rating in ratings.items() if rating is not None}
