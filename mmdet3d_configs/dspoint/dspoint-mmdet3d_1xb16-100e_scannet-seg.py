# Needs mmdet3d. The paper has no ScanNet: this is its S3DIS network and schedule.
_base_ = [
    "../_base_/models/dspoint_pointnet2.py",
    "mmdet3d::_base_/datasets/scannet-seg.py",
    "../_base_/schedules/sgd-step-100e.py",
    "../_base_/mmdet3d_runtime.py",
]

model = dict(
    type="EncoderDecoder3D",
    data_preprocessor=dict(type="Det3DDataPreprocessor"),
    backbone=dict(in_channels=6),
    decode_head=dict(in_channels=(6, 64, 128, 256, 512), num_classes=20, ignore_index=20),
    train_cfg=dict(),
    test_cfg=dict(
        mode="slide",
        num_points=8192,
        block_size=1.5,
        sample_rate=0.5,
        use_normalized_coord=False,
        batch_size=8,
    ),
)
train_dataloader = dict(batch_size=16)
