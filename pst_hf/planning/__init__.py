"""Planning a run: its method, its encoders, every default, and how long it will take."""
