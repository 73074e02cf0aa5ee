"""The runner, and the hooks that mend what mmengine gets wrong."""
