# It trained dspoint-indoor, on the folder that tools/gather_indoor_rooms.py writes.
_base_ = "../templates/my-rooms.py"

model = dict(
    backbone=dict(cell_size=0.05, channels=(48, 80, 128, 160, 192), depths=(1, 2, 3, 2, 1)),
    decode_head=dict(
        in_channels=(7, 48),
        channels=(48,),
        label_smoothing=0.1,
        loss_decode=[dict(type="CrossEntropyLoss", avg_non_ignore=True), dict(type="LovaszLoss")],
    ),
)

rooms = dict(data_root="data/indoor", cell_size=0.05, num_points=40_000)
train_dataloader = dict(batch_size=8, dataset=dict(**rooms, crops_per_epoch=800))
val_dataloader = dict(dataset=rooms)
test_dataloader = val_dataloader
test_evaluator = [dict(type="SceneIoU"), dict(type="Fragmentation")]
train_cfg = dict(max_epochs=100, val_interval=100)
minutes = None
