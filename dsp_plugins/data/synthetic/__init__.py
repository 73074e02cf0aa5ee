"""Generated furniture and rooms, for demonstrations and tests."""
