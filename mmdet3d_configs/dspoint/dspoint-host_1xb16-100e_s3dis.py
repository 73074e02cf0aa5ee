# The paper's baseline: the PAConv host alone.
_base_ = "./dspoint_1xb16-100e_s3dis.py"

model = dict(backbone=dict(weights=(1, 0), fusion=False))
