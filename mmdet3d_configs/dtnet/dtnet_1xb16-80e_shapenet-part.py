_base_ = [
    "../_base_/models/dtnet_segmenter.py",
    "../_base_/datasets/shapenet_part.py",
    "../_base_/schedules/adam-step-80e.py",
    "../_base_/default_runtime.py",
]

train_pipeline = [
    dict(type="DropPoints", max_rate=0.875),
    dict(type="ScalePoints", low=0.8, high=1.25),
    dict(type="ShiftPoints", limit=0.1),
]
train_dataloader = dict(batch_size=16, dataset=dict(pipeline=train_pipeline))
