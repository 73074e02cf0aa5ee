data_root = "data/modelnet40"

train_dataloader = dict(
    batch_size=32,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="ModelNet", data_root=data_root, split="train", num_points=1024),
)
# ModelNet has no validation split: the papers score each epoch on the test split.
# To choose a recipe or an epoch, add --hold-out.
val_dataloader = dict(
    batch_size=32,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="ModelNet", data_root=data_root, split="test", num_points=1024),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="ShapeAccuracy")
test_evaluator = val_evaluator
