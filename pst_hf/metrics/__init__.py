"""Scores over exact character spans."""
