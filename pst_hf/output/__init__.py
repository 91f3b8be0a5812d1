"""What a run leaves behind: its folder's contents, its results, and what it tells the user."""
