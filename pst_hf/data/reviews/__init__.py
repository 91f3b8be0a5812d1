"""From rows to reviews: which rows count, and what their text, date, rating and group are."""

from pst_hf.data.reviews.reader import read_reviews
from pst_hf.data.reviews.review import ALL, BLANK, Review, ReviewOptions, Reviews

__all__ = ["ALL", "BLANK", "Review", "ReviewOptions", "Reviews", "read_reviews"]
