"""The hooks that the runner installs, and those that a config can name."""
