"""Readers that turn a file into a `Table` of rows. To add a format, write its module and list it in `detect.py`."""
