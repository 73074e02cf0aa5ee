rooms = dict(
    type="S3DIS",
    data_root="data/s3dis",
    test_area=5,
    num_points=4096,
    block_size=1.0,
    features=("color", "room_xyz"),
)
train_pipeline = [
    dict(type="TurnPoints"),
    dict(type="ScalePoints", low=0.8, high=1.2),
    dict(type="JitterPoints", sigma=0.01),
    dict(type="DropColor", probability=0.2),
]

train_dataloader = dict(
    batch_size=16,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(**rooms, split="train", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**rooms, split="test"),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="SceneIoU")
test_evaluator = val_evaluator
