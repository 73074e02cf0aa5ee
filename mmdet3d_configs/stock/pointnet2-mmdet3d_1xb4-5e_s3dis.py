# Needs mmdet3d. Its stock PointNet++, with a schedule of minutes, on a CPU or a GPU.
_base_ = ["mmdet3d::_base_/models/pointnet2_ssg.py", "../_base_/mmdet3d_runtime.py"]

custom_imports = dict(imports=["dsp_plugins.mmdet3d", "dsp_plugins.mmdet3d.cpu_ops"])

data_root = "data/s3dis"  # In any layout that our S3DIS data set reads.
rooms = dict(type="S3DIS", data_root=data_root, features=("color",), block_size=2.0)

model = dict(
    decode_head=dict(num_classes=13, ignore_index=13),
    test_cfg=dict(
        num_points=4096,
        block_size=rooms["block_size"],
        sample_rate=1.0,
        use_normalized_coord=False,
        batch_size=4,
    ),
)

augmentation = [dict(type="FlipPoints")]
train_dataloader = dict(
    batch_size=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        type="ScenesForMMDet3D",
        dataset=dict(**rooms, split="train", blocks_per_epoch=160, pipeline=augmentation),
    ),
)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="ScenesForMMDet3D", dataset=dict(**rooms, split="test")),
)
val_evaluator = test_evaluator = dict(type="SegMetric")
tta_model = dict(type="Seg3DTTAModel")
tta_pipeline = [dict(type="MirroredViews")]

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=3e-3))
param_scheduler = dict(type="CosineAnnealingLR", convert_to_iter_based=True)
train_cfg = dict(by_epoch=True, max_epochs=5, val_interval=5)
val_cfg = test_cfg = dict()

default_hooks = dict(logger=dict(interval=20))
randomness = dict(seed=0)
