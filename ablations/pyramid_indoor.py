# The network of the template my-rooms, on the folder that tools/gather_indoor_rooms.py writes.
_base_ = "../mmdet3d_configs/templates/my-rooms.py"
custom_imports = dict(imports=["dsp_plugins.mmdet3d", "ablations.hosts"])

rooms = dict(data_root="data/indoor")
train_dataloader = dict(batch_size=2, dataset=dict(**rooms, crops_per_epoch=400))
test_dataloader = dict(dataset=rooms)
val_cfg = val_dataloader = val_evaluator = minutes = None
train_cfg = dict(max_epochs=5)
with_block = {"model.backbone.type": "PyramidWithPapersBlock"}
ablation = {
    "host": {"model.backbone.global_branch": False},
    "published": with_block | {"model.backbone.block": "published"},
    "published, no encodings": with_block
    | {"model.backbone.block": "published", "model.backbone.fusion": False},
    "metric": {},
    "DPCT": with_block | {"model.backbone.block": "dpct"},
}
