# DSPoint's host for parts, DGCNN with PAConv.
_base_ = "../mmdet3d_configs/dspoint/dspoint-modern_1xb4-50e_shapenet-part.py"

train_cfg = dict(max_epochs=8)
val_cfg = val_dataloader = val_evaluator = None
ablation = {
    "host": {"model.backbone.weights": (1, 0), "model.backbone.fusion": False},
    "published": {},
}
