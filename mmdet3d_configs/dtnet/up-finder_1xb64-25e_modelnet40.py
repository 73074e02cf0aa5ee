# It trained the up finder of dspoint-modelnet40, which names a shape's class and up axis together.
_base_ = ["../_base_/schedules/muon-cosine.py", "../_base_/default_runtime.py"]

model = dict(
    type="ShapeClassifier",
    backbone=dict(
        type="DTNetBackbone",  # Without its attention, it is a small PointNet++.
        point_attention=False,
        channel_attention=False,
        num_samples=(96, 24),
        radii=((0.25,), (0.6,)),
        ks=((16,), (16,)),
        channels=(((32, 64),), ((64, 128),)),
        global_channels=(128, 256),
        xyz_as_feature=True,
    ),
    decode_head=dict(
        type="ShapeClassificationHead",
        in_channels=(3, 64, 128, 256),
        num_classes=80,
        point_channels=(),
        channels=(256,),
        dropout=(0.3,),
        label_smoothing=0.1,
    ),
)

shapes = dict(type="ModelNet", data_root="data/modelnet40", num_points=1024)
train_pipeline = [
    dict(type="FlipPoints", probability=0.25),
    dict(type="ScalePoints", low=0.8, high=1.2, per_axis=True),
    dict(type="ShiftPoints", limit=0.05),
]
train_dataloader = dict(
    batch_size=64,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="EitherWayUp", dataset=dict(**shapes, pipeline=train_pipeline)),
)
val_dataloader = test_dataloader = dict(
    batch_size=64,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="EitherWayUp", dataset=dict(**shapes, split="test")),
)
val_evaluator = test_evaluator = dict(type="ShapeAccuracy")
optim_wrapper = dict(optimizer=dict(lr=6e-3))
train_cfg = dict(max_epochs=25, val_interval=25)
