"""One module for each way in which a table holds labels. `labels/detect.py` chooses among them."""
