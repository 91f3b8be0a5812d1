"""From bytes to rows: decoding, the formats, and finding columns."""
