"""The one prediction path: text to tokens, tokens to logits, logits to terms."""
