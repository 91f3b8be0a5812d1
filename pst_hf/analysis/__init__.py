"""What a finished model tells its user: what the reviews talk about, and which sentences to label next."""
