# A narrow DSPoint on furniture that is generated on the spot: it needs no download.
_base_ = ["../_base_/models/dspoint_classifier.py", "../_base_/default_runtime.py"]

model = dict(
    backbone=dict(channels=(32, 32, 64)),
    decode_head=dict(in_channels=(3, 64), num_classes=6, point_channels=(256,), channels=(128,)),
)

train_dataloader = dict(
    batch_size=16,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        type="GeneratedShapes",
        split="train",
        size=960,
        num_points=512,
        pipeline=[dict(type="ScalePoints", low=0.8, high=1.25, per_axis=True)],
    ),
)
val_dataloader = dict(
    batch_size=16,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="GeneratedShapes", split="test", size=240, num_points=512),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="ShapeAccuracy")
test_evaluator = val_evaluator

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=2e-3))
param_scheduler = dict(type="CosineAnnealingLR", convert_to_iter_based=True)
train_cfg = dict(by_epoch=True, max_epochs=8, val_interval=4)
val_cfg = dict()
test_cfg = dict()
