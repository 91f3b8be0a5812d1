"""Telling findings from chance. Nothing here reads text: it all works on a `Tally` of counts."""
