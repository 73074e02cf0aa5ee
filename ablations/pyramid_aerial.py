# The network of the template my-aerial.
_base_ = "../mmdet3d_configs/templates/my-aerial.py"
custom_imports = dict(imports=["dsp_plugins.mmdet3d", "ablations.hosts"])

train_dataloader = dict(batch_size=4, dataset=dict(data_root="data/aerial", crops_per_epoch=800))
test_dataloader = dict(dataset=dict(data_root="data/aerial"))
test_evaluator = dict(type="MeanIoUOfScenes", classes=["ground", "vegetation", "building"])
val_cfg = val_dataloader = val_evaluator = minutes = None
train_cfg = dict(max_epochs=5)
with_block = {"model.backbone.type": "PyramidWithPapersBlock"}
ablation = {
    "host": {"model.backbone.global_branch": False},
    "published": with_block | {"model.backbone.block": "published"},
    "metric": {},
    "DPCT": with_block | {"model.backbone.block": "dpct"},
}
