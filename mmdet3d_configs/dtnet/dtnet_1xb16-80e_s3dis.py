# The paper has no scenes: this is its part segmenter and schedule, without the category.
_base_ = [
    "../_base_/models/dtnet_segmenter.py",
    "../_base_/datasets/s3dis.py",
    "../_base_/schedules/adam-step-80e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    backbone=dict(in_channels=9),
    decode_head=dict(in_channels=(9, 320, 512, 1024), num_classes=13, num_categories=0),
)
train_cfg = dict(val_interval=10)
