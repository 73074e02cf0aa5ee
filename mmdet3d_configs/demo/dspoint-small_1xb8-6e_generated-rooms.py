# A narrow dual-scale PointNet++ on rooms that are generated on the spot: it needs no download.
_base_ = ["../_base_/models/dspoint_pointnet2_small.py", "../_base_/default_runtime.py"]

model = dict(
    backbone=dict(in_channels=3, num_samples=(256, 64, 16)),
    decode_head=dict(in_channels=(3, 32, 64, 128), num_classes=7),
)

rooms = dict(type="GeneratedRooms", num_points=1024, block_size=2.0)
train_dataloader = dict(
    batch_size=8,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        **rooms, split="train", size=100, blocks_per_epoch=1200, pipeline=[dict(type="TurnPoints")]
    ),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**rooms, split="test", size=1),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="SceneIoU")
test_evaluator = val_evaluator

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=5e-3))
param_scheduler = dict(type="CosineAnnealingLR", convert_to_iter_based=True)
train_cfg = dict(by_epoch=True, max_epochs=6, val_interval=3)
val_cfg = dict()
test_cfg = dict()
default_hooks = dict(logger=dict(interval=50))
