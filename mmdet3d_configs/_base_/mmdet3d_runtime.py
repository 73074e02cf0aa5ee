# What a config for mmdet3d proper adds to mmdet3d's own runtime.
_base_ = "mmdet3d::_base_/default_runtime.py"

custom_imports = dict(imports=["dsp_plugins.mmdet3d"])
runner_type = "DSPRunner"
default_hooks = dict(checkpoint=dict(interval=1, max_keep_ckpts=3))
