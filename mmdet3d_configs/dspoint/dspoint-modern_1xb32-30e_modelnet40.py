# The paper's classifier with our recipe. It is the first run of dspoint-modelnet40.
_base_ = [
    "../_base_/models/dspoint_classifier.py",
    "../_base_/datasets/modelnet40.py",
    "../_base_/schedules/muon-cosine.py",
    "../_base_/default_runtime.py",
]

train_pipeline = [
    # Only sometimes: many classes of ModelNet face one way, which is worth learning.
    dict(type="FlipPoints", probability=0.25),
    dict(type="ScalePoints", low=0.8, high=1.2, per_axis=True),
    dict(type="ShiftPoints", limit=0.1),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
train_cfg = dict(max_epochs=30)
custom_hooks = [
    dict(type="AverageWeightsHook", share=0.05),
    dict(type="CoarseToFineHook", num_points=(128, 256, 512), until=(0.2, 0.67, 0.93)),
]
