"""The readers for each kind of file. Each gives a table of entries; what their fields mean is for `layouts`."""
