# A trained network is fine-tuned with each neck, and for as long without one.
_base_ = "pointnet2.py"

model = dict(backbone=dict(num_samples=(1024, 256, 64)))
train_dataloader = test_dataloader = dict(dataset=dict(num_points=4096))
load_from = "dspoint-s3dis-small"
optim_wrapper = dict(optimizer=dict(lr=1e-3))
train_cfg = dict(max_epochs=2)
metric = dict(global_op="metric", global_options=dict(cell_size=0.4))
ablation = {
    "_delete_": True,
    "host": {},
    "published": {"model.neck": dict(type="DualScaleNeck")},
    "metric": {"model.neck": dict(type="DualScaleNeck", **metric)},
    "DPCT": {"model.neck": dict(type="DPCTNeck")},
}
