"""The studies of docs/when-to-add-a-block.md: a config for each, and the hosts that they need."""
