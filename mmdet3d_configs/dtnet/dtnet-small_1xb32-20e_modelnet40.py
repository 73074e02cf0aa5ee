# A narrow DTNet on fewer points, with our recipe. It trains on a CPU.
_base_ = [
    "../_base_/models/dtnet_classifier.py",
    "../_base_/datasets/modelnet40.py",
    "../_base_/schedules/muon-cosine.py",
    "../_base_/default_runtime.py",
]

model = dict(
    backbone=dict(
        num_samples=(96, 32),
        radii=((0.2, 0.4), (0.4, 0.8)),
        ks=((8, 16), (8, 16)),
        channels=(((16, 32), (32, 32)), ((64, 64), (64, 64))),
        global_channels=(128, 256),
    ),
    decode_head=dict(in_channels=(3, 64, 128, 256), channels=(256, 128), label_smoothing=0.2),
)
train_pipeline = [
    dict(type="FlipPoints", probability=0.25),
    dict(type="ScalePoints", low=0.8, high=1.2, per_axis=True),
    dict(type="ShiftPoints", limit=0.05),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
train_cfg = dict(max_epochs=20, val_interval=4)
