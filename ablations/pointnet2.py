# DSPoint's host for scenes, PointNet++ with PAConv, in its narrow form.
_base_ = "../mmdet3d_configs/dspoint/dspoint-small_1xb8-40e_s3dis.py"

train_cfg = dict(max_epochs=15, val_interval=1000)
val_cfg = val_dataloader = val_evaluator = None
host = {"model.backbone.weights": (1, 0), "model.backbone.fusion": False}
ablation = {
    "host": host,
    "published": {},
    "metric": {
        "model.backbone.global_op": "metric",
        "model.backbone.global_options": dict(cell_size=0.4),
    },
    "DPCT": host | {"model.neck": dict(type="DPCTNeck")},
}
