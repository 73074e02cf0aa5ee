# Needs mmdet3d: its EncoderDecoder3D, and S3DIS as its tools prepare it.
_base_ = [
    "../_base_/models/dspoint_pointnet2.py",
    "mmdet3d::_base_/datasets/s3dis-seg.py",
    "../_base_/schedules/sgd-step-100e.py",
    "../_base_/mmdet3d_runtime.py",
]

model = dict(
    type="EncoderDecoder3D",
    data_preprocessor=dict(type="Det3DDataPreprocessor"),
    decode_head=dict(ignore_index=13),
    train_cfg=dict(),
    test_cfg=dict(
        mode="slide",
        num_points=4096,
        block_size=1.0,
        sample_rate=0.5,
        use_normalized_coord=True,
        batch_size=8,
    ),
)

train_pipeline = [
    *_base_.train_pipeline[:-1],
    dict(type="GlobalRotScaleTrans", rot_range=[0.0, 6.2832], scale_ratio_range=[0.8, 1.2]),
    dict(type="RandomJitterPoints", jitter_std=[0.01] * 3, clip_range=[-0.05, 0.05]),
    dict(type="RandomDropPointsColor", drop_ratio=0.2),
    _base_.train_pipeline[-1],
]
train_dataloader = dict(batch_size=16, dataset=dict(pipeline=train_pipeline))
