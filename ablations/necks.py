# A trained network is fine-tuned with each neck, and for as long without one.
_base_ = "pointnet2.py"

load_from = "dspoint-s3dis-small"
optim_wrapper = dict(optimizer=dict(lr=1e-3))
train_cfg = dict(max_epochs=5)
metric = dict(global_op="metric", global_options=dict(cell_size=0.4))
ablation = {
    "_delete_": True,
    "host": {},
    "published": {"model.neck": dict(type="DualScaleNeck")},
    "metric": {"model.neck": dict(type="DualScaleNeck", **metric)},
    "DPCT": {"model.neck": dict(type="DPCTNeck")},
}
