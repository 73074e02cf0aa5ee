_base_ = [
    "../_base_/models/dspoint_classifier.py",
    "../_base_/datasets/modelnet40.py",
    "../_base_/schedules/adam-plateau-250e.py",
    "../_base_/default_runtime.py",
]

train_pipeline = [
    dict(type="DropPoints", max_rate=0.875),
    dict(type="ScalePoints", low=2 / 3, high=3 / 2, per_axis=True),
    dict(type="ShiftPoints", limit=0.2),
    dict(type="ShufflePoints"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
