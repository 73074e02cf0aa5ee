"""Paired studies for ``dsp ablate custom``: a config for each, and the hosts that they need."""
