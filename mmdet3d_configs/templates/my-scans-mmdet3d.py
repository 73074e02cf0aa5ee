# Your own scans under mmdet3d's EncoderDecoder3D. Keep it beside your edited my-scans.py.
_base_ = "./my-scans.py"

default_scope = "mmdet3d"
model = dict(
    type="ScanSegmentor3D",  # An EncoderDecoder3D that also takes narrow scenes, and your files.
    data_preprocessor=dict(type="Det3DDataPreprocessor"),
    decode_head=dict(ignore_index=len(_base_.classes)),
    test_cfg=dict(
        mode="slide",
        num_points=_base_.scans.num_points,
        block_size=_base_.block_size,
        sample_rate=0.5,
        use_normalized_coord="room_xyz" in _base_.features,
        batch_size=8,
    ),
)

adapted = dict(_delete_=True, type="ScenesForMMDet3D", pipeline=[])
train_dataloader = dict(
    dataset=dict(**adapted, dataset=dict(**_base_.train_dataloader.dataset, z_origin="scene"))
)
val_dataloader = test_dataloader = dict(
    dataset=dict(**adapted, dataset=dict(**_base_.val_dataloader.dataset, z_origin="scene"))
)
val_evaluator = test_evaluator = dict(type="SegMetric")
tta_model = dict(type="Seg3DTTAModel")
tta_pipeline = [dict(type="MirroredViews")]
