"""What is made of a finished run for other people: its summary, its card, its report and its upload."""
