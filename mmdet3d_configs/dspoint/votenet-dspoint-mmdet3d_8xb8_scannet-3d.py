# Needs mmdet3d. The stock VoteNet, with dual-scale stages.
_base_ = "mmdet3d::votenet/votenet_8xb8_scannet-3d.py"

custom_imports = dict(imports=["dsp_plugins.mmdet3d", "dsp_plugins.mmdet3d.cpu_ops"])
runner_type = "DSPRunner"

model = dict(
    backbone=dict(
        _delete_=True,
        type="DualScalePointNet2",
        in_channels=4,
        local_op="mlp",
        num_samples=(2048, 1024, 512, 256),
        radii=(0.2, 0.4, 0.8, 1.2),
        k=(64, 32, 16, 16),
        channels=((64, 64, 128), (128, 128, 256), (128, 128, 256), (128, 128, 256)),
    ),
    neck=dict(type="FeatureUpsampleNeck", channels=((256, 256), (256, 256))),
)
