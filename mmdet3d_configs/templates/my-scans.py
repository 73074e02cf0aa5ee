# Labels scans in blocks. Edit the first part; `dsp inspect FOLDER` shows what to put there.

data_root = "data/my_scans"  # With train/ and val/ inside, or just the scans.
classes = ["floor", "wall", "other"]
label_field = "label"  # In LAS files, usually "classification".
label_map = None  # If code n is not classes[n]: {2: "floor", 6: "wall", 0: None}. None ignores.
features = ["color"]  # Beside xyz: any of "color", "normal", "intensity", or another field.
block_size = 1.0  # In metres. A block should hold about num_points points, or more.
unit = "m"  # Of files that have no CRS, such as "mm" or "ft".
up = "z"  # Phones and many meshes have "y".
epochs = 20
load_from = None  # A checkpoint to fine-tune, such as "dspoint-s3dis-small". Classes may differ.

in_channels = 3 + sum(3 if name in ("color", "normal", "room_xyz") else 1 for name in features)
model = dict(
    type="PointSegmentor",
    backbone=dict(
        type="DualScalePointNet2",
        in_channels=in_channels,
        num_samples=(1024, 256, 64),
        channels=((32, 32), (64, 64), (128, 128)),
        k=16,
        num_kernels=4,
        resolutions=(6, 4, 4),
        heads=(1, 2, 4),
    ),
    decode_head=dict(
        type="PointSegmentationHead",
        in_channels=(in_channels, 32, 64, 128),
        num_classes=len(classes),
        up_channels=((128,), (64,), (64,)),
        channels=(64,),
        dropout=(0.1,),
    ),
)

scans = dict(
    type="SceneFolder",
    data_root=data_root,
    classes=classes,
    label_field=label_field,
    label_map=label_map,
    features=features,
    block_size=block_size,
    num_points=4096,
    unit=unit,
    up=up,
)
augmentation = [
    dict(type="TurnPoints"),
    dict(type="ScalePoints", low=0.9, high=1.1),
    dict(type="DropColor", probability=0.2),
]
train_dataloader = dict(
    batch_size=8,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(**scans, split="train", pipeline=augmentation),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**scans, split="val"),
)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = dict(type="SceneIoU")

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=5e-3))
param_scheduler = dict(type="CosineAnnealingLR", convert_to_iter_based=True)
train_cfg = dict(by_epoch=True, max_epochs=epochs, val_interval=5)
val_cfg = test_cfg = dict()

custom_imports = dict(imports=["dsp_plugins.mmdet3d"])
runner_type = "DSPRunner"
default_hooks = dict(checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=3))
randomness = dict(seed=0)
