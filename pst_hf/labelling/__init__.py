"""Choosing the sentences to label next, and writing them for a spreadsheet or a labelling tool."""
