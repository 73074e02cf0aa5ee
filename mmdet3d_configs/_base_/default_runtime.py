custom_imports = dict(imports=["dsp_plugins.mmdet3d"])
runner_type = "DSPRunner"

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=20),
    checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=3),
)
log_processor = dict(window_size=20)
randomness = dict(seed=0)
