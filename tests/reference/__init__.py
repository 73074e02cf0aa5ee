"""Each equation in plain, obvious form: one cloud at a time, with explicit edges and softmax.

These functions read the parameters of a real layer and share no code with it.
"""
