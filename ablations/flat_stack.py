# Three of PyG's convolutions on one graph, with no sampling and no pooling.
_base_ = "pointnet2.py"
custom_imports = dict(imports=["dsp_plugins.mmdet3d", "ablations.hosts"])

model = dict(
    backbone=dict(_delete_=True, type="FlatEdgeConvs", in_channels=6),
    decode_head=dict(in_channels=(6, 64, 64, 64), up_channels=()),
)
train_dataloader = test_dataloader = dict(dataset=dict(num_points=1024))
train_cfg = dict(max_epochs=4)
ablation = {
    "_delete_": True,
    "host": {},
    "published": {"model.backbone.block": "published"},
    "metric": {"model.backbone.block": "metric"},
    "DPCT": {"model.backbone.block": "dpct"},
}
