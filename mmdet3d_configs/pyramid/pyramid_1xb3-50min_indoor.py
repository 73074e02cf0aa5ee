# It trained dspoint-indoor, on the folder that tools/gather_indoor_rooms.py writes.
_base_ = "../templates/my-rooms.py"

model = dict(
    backbone=dict(channels=(48, 64, 96, 128, 160), depths=(1, 2, 3, 2, 1)),
    decode_head=dict(
        in_channels=(7, 48),
        label_smoothing=0.1,
        loss_decode=[dict(type="CrossEntropyLoss", avg_non_ignore=True), dict(type="LovaszLoss")],
    ),
)

rooms = dict(dataset=dict(data_root="data/indoor"))
train_dataloader = val_dataloader = test_dataloader = rooms
test_evaluator = [dict(type="SceneIoU"), dict(type="Fragmentation")]
train_cfg = dict(val_interval=4)
minutes = 50
