# DTNet's classifier, with our recipe.
_base_ = [
    "../_base_/models/dtnet_classifier.py",
    "../_base_/datasets/modelnet40.py",
    "../_base_/schedules/muon-cosine.py",
    "../_base_/default_runtime.py",
]

model = dict(decode_head=dict(label_smoothing=0.2))
train_pipeline = [
    dict(type="FlipPoints", probability=0.25),
    dict(type="ScalePoints", low=0.8, high=1.2, per_axis=True),
    dict(type="ShiftPoints", limit=0.1),
]
train_dataloader = dict(batch_size=64, dataset=dict(pipeline=train_pipeline))
optim_wrapper = dict(optimizer=dict(lr=2e-3))
train_cfg = dict(max_epochs=20, val_interval=20)
