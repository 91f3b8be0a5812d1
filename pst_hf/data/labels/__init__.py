"""From rows to records: the layouts of labelled data, their offsets, and the audit."""
