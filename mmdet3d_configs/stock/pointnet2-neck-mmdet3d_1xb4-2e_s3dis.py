# Needs mmdet3d. Adds a DualScaleNeck to the stock PointNet++. Set load_from to the host's weights.
_base_ = "pointnet2-mmdet3d_1xb4-5e_s3dis.py"

model = dict(neck=dict(type="DualScaleNeck"))

optim_wrapper = dict(optimizer=dict(lr=1e-3))
train_cfg = dict(max_epochs=2, val_interval=2)
