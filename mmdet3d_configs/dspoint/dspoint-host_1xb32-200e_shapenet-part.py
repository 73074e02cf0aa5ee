# The paper's baseline: the PAConv host alone.
_base_ = "./dspoint_1xb32-200e_shapenet-part.py"

model = dict(backbone=dict(weights=(1, 0), fusion=False))
