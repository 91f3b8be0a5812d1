"""The summary as one self-contained HTML page."""
