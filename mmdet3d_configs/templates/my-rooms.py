# Labels rooms and buildings. Edit the first part; `dsp inspect FOLDER` shows what to put there.

data_root = "data/my_rooms"  # With train/ and val/ inside, or just the scans.
classes = (
    "ceiling floor wall beam column window door table chair sofa bookcase board clutter".split()
)
label_field = "label"  # In LAS files, usually "classification".
label_map = None  # If code n is not classes[n]: {2: "floor", 6: "wall", 0: None}. None ignores.
features = ["color"]  # Any of "color", "normal" and "intensity". A scan may lack them.
cell_size = 0.06  # In metres.
unit = "m"  # Of files that have no CRS, such as "mm" or "ft".
up = "z"  # Phones and many meshes have "y".
minutes = 10  # The whole run is fitted into this time. With None, it takes `epochs` epochs.
epochs = 20
load_from = None  # A checkpoint to fine-tune. Its classes may differ.

in_channels = 3 + sum(4 if name in ("color", "normal") else 2 for name in features)
model = dict(
    type="PointSegmentor",
    backbone=dict(
        type="DualScalePyramid", in_channels=in_channels, cell_size=cell_size, smoothing_k=5
    ),
    decode_head=dict(
        type="PointSegmentationHead",
        in_channels=(in_channels, 32),
        num_classes=len(classes),
        up_channels=(),
        channels=(32,),
        dropout=(),
    ),
)

scans = dict(
    type="SceneCrops",
    data_root=data_root,
    classes=classes,
    label_field=label_field,
    label_map=label_map,
    features=features,
    cell_size=cell_size,
    unit=unit,
    up=up,
    num_points=30_000,
)
augmentation = [
    dict(type="ThinPoints", least_share=0.15, probability=0.3),
    dict(type="CutCeiling", probability=0.15),
    dict(type="StackStoreys", probability=0.15),
    dict(type="TurnPoints"),
    dict(type="FlipPoints"),
    dict(type="ScalePoints", low=0.85, high=1.15, per_axis=True),
    dict(type="JitterPoints", sigma=0.01, vary=True),
    dict(type="AddLowNoise", max_share=0.08, probability=0.25, mirrored=0.7),
    dict(type="ShiftPoints", limit=5),  # So that the grids fall anywhere on the scene.
    dict(type="ScaleIntensity"),
    dict(type="DropFeatures", names=["intensity"], probability=0.3),
    dict(type="JitterColor"),
    dict(type="DropColor", probability=0.2),
]
train_dataloader = dict(
    batch_size=3,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(**scans, split="train", crops_per_epoch=300, pipeline=augmentation),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**scans, split="val"),
)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = dict(type="SceneIoU")

optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="MuonAdamW", lr=6e-3, weight_decay=0.05),
    paramwise_cfg=dict(
        norm_decay_mult=0, bias_decay_mult=0, custom_keys={"classify.weight": dict(muon=False)}
    ),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, by_epoch=False, end=50),
    dict(type="CosineAnnealingLR", convert_to_iter_based=True),
]
custom_hooks = [dict(type="AverageWeightsHook", share=0.1)]
train_cfg = dict(by_epoch=True, max_epochs=epochs, val_interval=10)
val_cfg = test_cfg = dict()

custom_imports = dict(imports=["dsp_plugins.mmdet3d"])
runner_type = "DSPRunner"
default_hooks = dict(checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=3))
randomness = dict(seed=0)
