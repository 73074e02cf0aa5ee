# DSPoint's host for scenes, PointNet++ with PAConv, in its narrow form and on half the points.
_base_ = "../mmdet3d_configs/dspoint/dspoint-small_1xb8-40e_s3dis.py"

model = dict(backbone=dict(num_samples=(512, 128, 32)), overlap=False)
train_dataloader = dict(batch_size=4, dataset=dict(num_points=2048, blocks_per_epoch=400))
test_dataloader = dict(dataset=dict(num_points=2048))
test_evaluator = [dict(type="SceneIoU")]
train_cfg = dict(max_epochs=8)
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
