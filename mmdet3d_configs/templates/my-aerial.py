# Labels airborne LiDAR tiles. Edit the first part; `dsp inspect FOLDER` shows what to put there.

data_root = "data/my_tiles"  # With train/ and val/ inside, or just the tiles.
classes = ["ground", "vegetation", "building", "other"]
label_field = "classification"
# The class of each code; None ignores it. A class is written back as the first of its codes.
label_map = {
    2: "ground",
    5: "vegetation",
    4: "vegetation",
    3: "vegetation",
    6: "building",
    1: "other",
    0: None,  # Never classified.
    7: None,  # Low noise.
    18: None,  # High noise.
}
features = ["intensity", "return_number", "number_of_returns"]  # A tile may lack any of them.
cell_size = 0.8  # In metres.
unit = "m"  # Of files that have no CRS.
minutes = 10  # The whole run is fitted into this time. With None, it takes `epochs` epochs.
epochs = 20
load_from = None  # A checkpoint to fine-tune. Its classes may differ.

in_channels = 3 + sum(4 if name in ("color", "normal") else 2 for name in features)
model = dict(
    type="PointSegmentor",
    backbone=dict(
        type="DualScalePyramid",
        in_channels=in_channels,
        cell_size=cell_size,
        vertical_ratio=1 / 3,
        scales=(1, 2.5, 6, 15),
        channels=(32, 48, 64, 96),
        height_scales=(1, 4, 15, 60),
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
    num_points=12_000,
)
augmentation = [
    dict(type="ThinPoints", least_share=0.05, probability=0.4),
    dict(type="TurnPoints"),
    dict(type="FlipPoints"),
    dict(type="ScalePoints", low=0.85, high=1.15),
    dict(type="AddLowNoise"),
    dict(type="BendGround"),
    dict(type="BendGround", max_slope=0.6, wavelength=25, probability=0.2),
    dict(type="AddEscarpment"),
    dict(type="ShiftPoints", limit=50),  # So that the grids fall anywhere on the scene.
    dict(type="ScaleIntensity"),
    dict(type="DropFeatures", names=["intensity"], probability=0.3),
    dict(type="DropFeatures", names=["return_number", "number_of_returns"], probability=0.2),
    dict(type="DropColor", probability=0.3),
]
train_dataloader = dict(
    batch_size=6,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(**scans, split="train", crops_per_epoch=600, pipeline=augmentation),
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
