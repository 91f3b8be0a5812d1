"""Reading raw reviews, with their dates and ratings."""
