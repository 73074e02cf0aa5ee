_base_ = [
    "../_base_/models/dtnet_classifier.py",
    "../_base_/datasets/modelnet40.py",
    "../_base_/schedules/adam-step-150e.py",
    "../_base_/default_runtime.py",
]

train_pipeline = [
    dict(type="DropPoints", max_rate=0.875),
    dict(type="ScalePoints", low=0.8, high=1.25),
    dict(type="ShiftPoints", limit=0.1),
]
train_dataloader = dict(batch_size=16, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(batch_size=16)
test_dataloader = val_dataloader
