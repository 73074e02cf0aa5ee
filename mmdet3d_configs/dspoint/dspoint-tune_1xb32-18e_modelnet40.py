# The second run of dspoint-modelnet40, on denser clouds. Set load_from to the first run's weights.
_base_ = "dspoint-modern_1xb32-30e_modelnet40.py"

optim_wrapper = dict(optimizer=dict(lr=2e-3))
train_cfg = dict(max_epochs=18, val_interval=18)
custom_hooks = [
    dict(type="AverageWeightsHook", share=0.1),
    dict(type="CoarseToFineHook", num_points=(512,), until=(0.5,)),
]
