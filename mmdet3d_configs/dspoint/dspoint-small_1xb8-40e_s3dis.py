# A narrow scene network with our recipe. It trained dspoint-s3dis-small.
_base_ = [
    "../_base_/models/dspoint_pointnet2_small.py",
    "../_base_/datasets/s3dis.py",
    "../_base_/schedules/muon-cosine.py",
    "../_base_/default_runtime.py",
]

model = dict(decode_head=dict(label_smoothing=0.1))

# Nothing is measured from the room's corner, so a scan need not be cut into rooms.
blocks = dict(features=("color",), block_size=2.0, z_origin="block")
train_pipeline = [
    dict(type="TurnPoints"),
    dict(type="FlipPoints"),
    dict(type="ScalePoints", low=0.9, high=1.1),
    dict(type="DropColor", probability=0.2),
]
train_dataloader = dict(batch_size=8, dataset=dict(**blocks, pipeline=train_pipeline))
val_dataloader = dict(dataset=blocks)
test_dataloader = dict(dataset=blocks)
test_evaluator = [dict(type="SceneIoU"), dict(type="Fragmentation")]
train_cfg = dict(max_epochs=40)
