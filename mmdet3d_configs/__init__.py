"""The configs, which are installed as ``dsp_plugins.configs``."""
