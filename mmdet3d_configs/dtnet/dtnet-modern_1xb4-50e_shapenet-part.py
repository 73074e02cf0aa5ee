# DTNet's segmenter, with our recipe.
_base_ = [
    "../_base_/models/dtnet_segmenter.py",
    "../_base_/datasets/shapenet_part.py",
    "../_base_/schedules/adamw-cosine.py",
    "../_base_/default_runtime.py",
]

model = dict(decode_head=dict(label_smoothing=0.1))
train_pipeline = [dict(type="ScalePoints", low=0.9, high=1.1, per_axis=True)]
train_dataloader = dict(batch_size=4, dataset=dict(pipeline=train_pipeline))
test_evaluator = [dict(type="PartIoU"), dict(type="Fragmentation")]
