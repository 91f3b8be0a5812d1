"""Reading each kind of file into a table of rows."""
