"""Pictures and charts. None of them needs a display."""
