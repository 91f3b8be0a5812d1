"""Reading each layout of labels, from rows to records."""
