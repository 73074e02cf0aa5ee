"""Heads, which turn levels of features into logits."""
