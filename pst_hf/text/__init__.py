"""Spans, tags, cleaning, sentences and language."""
