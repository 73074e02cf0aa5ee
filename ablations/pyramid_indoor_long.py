# The form that gains in the short study, on a host that is trained for longer.
_base_ = "pyramid_indoor.py"

train_cfg = dict(max_epochs=12)
ablation = {"_delete_": True, "host": {"model.backbone.global_branch": False}, "metric": {}}
