# It trained dspoint-aerial.
_base_ = "../templates/my-aerial.py"

# It does without intensity, which means something else on every scanner.
features = ["return_number", "number_of_returns"]
model = dict(
    backbone=dict(
        in_channels=7,
        cell_size=0.6,
        vertical_ratio=1 / 4,
        scales=(1, 2.5, 6, 15, 35),
        channels=(32, 64, 96, 128, 128),
        height_scales=(1, 5, 20, 80),
        token_scale=15,
    ),
    decode_head=dict(
        in_channels=(7, 32),
        loss_decode=[dict(type="CrossEntropyLoss", avg_non_ignore=True), dict(type="LovaszLoss")],
    ),
)

tiles = dict(data_root="data/aerial", features=features, cell_size=0.6, num_points=40_000)
train_dataloader = dict(batch_size=8, dataset=dict(**tiles, crops_per_epoch=800))
val_dataloader = dict(dataset=tiles)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = [
    dict(type="MeanIoUOfScenes", classes=["ground", "vegetation", "building"]),
    dict(type="SceneIoU"),
]
train_cfg = dict(max_epochs=100, val_interval=100)
minutes = None
