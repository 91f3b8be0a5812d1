"""What is made of a finished run for other people: its card, its report, its upload and its demo."""
