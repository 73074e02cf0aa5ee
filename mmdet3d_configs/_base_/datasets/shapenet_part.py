data_root = "data/shapenet_part"

train_dataloader = dict(
    batch_size=32,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="ShapeNetPart", data_root=data_root, split="trainval", num_points=2048),
)
# The papers train on train and val, so each epoch is scored on the test split.
val_dataloader = dict(
    batch_size=8,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="ShapeNetPart", data_root=data_root, split="test", num_points=2048),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="PartIoU")
test_evaluator = val_evaluator
