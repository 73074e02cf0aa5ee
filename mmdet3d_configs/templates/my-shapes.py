# Classification of your own clouds or meshes, in one folder for each class. Edit the first part.

data_root = "data/my_shapes"
classes = ["chair", "table"]  # The names of the folders.
up = "z"  # The axis that points up in the files. Many meshes have "y".
epochs = 30
load_from = None  # A checkpoint to fine-tune, such as "dspoint-modelnet40". Classes may differ.

model = dict(
    type="ShapeClassifier",
    backbone=dict(type="DSPointBackbone"),
    decode_head=dict(
        type="ShapeClassificationHead",
        in_channels=(3, 128),
        num_classes=len(classes),
        label_smoothing=0.2,
    ),
)

shapes = dict(type="ShapeFolder", data_root=data_root, classes=classes, num_points=1024, up=up)
augmentation = [
    dict(type="ScalePoints", low=0.8, high=1.2, per_axis=True),
    dict(type="ShiftPoints", limit=0.1),
]
train_dataloader = dict(
    batch_size=16,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(**shapes, split="train", pipeline=augmentation),
)
val_dataloader = dict(
    batch_size=16,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**shapes, split="val"),
)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = dict(type="ShapeAccuracy")

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=2e-3))
param_scheduler = dict(type="CosineAnnealingLR", convert_to_iter_based=True)
train_cfg = dict(by_epoch=True, max_epochs=epochs, val_interval=5)
val_cfg = test_cfg = dict()

custom_imports = dict(imports=["dsp_plugins.mmdet3d"])
runner_type = "DSPRunner"
default_hooks = dict(checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=3))
randomness = dict(seed=0)
