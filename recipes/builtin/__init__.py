"""The recipe of the built-in models. README.md beside this file has the commands."""
