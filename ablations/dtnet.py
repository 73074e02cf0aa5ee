# DPCT in its paper's host, the narrow classifier, against that network without attention.
_base_ = "../mmdet3d_configs/dtnet/dtnet-small_1xb32-20e_modelnet40.py"

train_cfg = dict(max_epochs=2)
val_cfg = val_dataloader = val_evaluator = None
ablation = {
    "host": {"model.backbone.point_attention": False, "model.backbone.channel_attention": False},
    "DPCT": {},
}
