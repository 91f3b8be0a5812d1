"""Choosing the sentences to label next, and writing them for a labelling tool."""
