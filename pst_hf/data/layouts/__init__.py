"""The readers for each way of putting labels into rows. Each turns a table's entries into examples."""
