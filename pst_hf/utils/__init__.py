"""Helpers that know nothing of reviews: files, processes and progress bars."""
