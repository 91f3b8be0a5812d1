"""Counts, trends and differences between groups."""
