# The paper's classifier with our recipe for a GPU. It trained dspoint-modelnet40.
_base_ = "dspoint-modern_1xb32-30e_modelnet40.py"

train_pipeline = [
    dict(type="FlipPoints", probability=0.25),
    dict(type="TipOverPoints", probability=0.35),
    dict(type="ScalePoints", low=0.8, high=1.2, per_axis=True),
    dict(type="ShiftPoints", limit=0.1),
]
train_dataloader = dict(batch_size=128, dataset=dict(pipeline=train_pipeline))
optim_wrapper = dict(optimizer=dict(lr=6e-3))
train_cfg = dict(max_epochs=100, val_interval=100)
custom_hooks = [
    dict(type="AverageWeightsHook", share=0.1),
    dict(type="CoarseToFineHook", num_points=(256, 512), until=(0.25, 0.7)),
]
