# It trained dspoint-aerial.
_base_ = "../templates/my-aerial.py"

model = dict(
    backbone=dict(
        in_channels=7,
        cell_size=0.7,
        vertical_ratio=1 / 4,
        scales=(1, 2.5, 6, 15, 32),
        channels=(32, 48, 80, 112, 128),
        height_scales=(1, 4, 16, 70),
        token_scale=14,
    ),
    decode_head=dict(
        in_channels=(7, 32),
        loss_decode=[dict(type="CrossEntropyLoss", avg_non_ignore=True), dict(type="LovaszLoss")],
    ),
)

# It does without intensity, which means something else on every scanner.
returns = ["return_number", "number_of_returns"]
tiles = dict(data_root="data/aerial", features=returns, cell_size=0.7, num_points=50_000)
train_pipeline = [
    # Wide crops that are mostly thinned show whole buildings at little cost.
    dict(type="ThinPoints", least_share=0.03, probability=0.7),
    dict(type="TurnPoints"),
    dict(type="FlipPoints"),
    dict(type="ScalePoints", low=0.85, high=1.3, per_axis=True),
    dict(type="JitterPoints", sigma=0.05, vary=True),
    dict(type="BendGround"),
    dict(type="BendGround", max_slope=0.6, wavelength=25, probability=0.2),
    dict(type="AddEscarpment"),
    dict(type="AddLowNoise", probability=0.15),
    dict(type="ShiftPoints", limit=50),
    dict(type="DropFeatures", names=returns, probability=0.3),
]
train_dataloader = dict(batch_size=4, dataset=dict(**tiles, pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(dataset=tiles)
val_evaluator = test_evaluator = [
    dict(type="MeanIoUOfScenes", classes=["ground", "vegetation", "building"]),
    dict(type="SceneIoU"),
]
train_cfg = dict(val_interval=4)
minutes = 50
