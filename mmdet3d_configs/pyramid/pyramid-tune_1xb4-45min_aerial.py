# The second run of dspoint-aerial, on rougher ground and noisier heights. Set load_from to the
# first run's weights.
_base_ = "pyramid_1xb4-50min_aerial.py"

train_pipeline = [
    dict(type="ThinPoints", least_share=0.02, probability=0.75),
    dict(type="TurnPoints"),
    dict(type="FlipPoints"),
    dict(type="ScalePoints", low=0.85, high=1.35, per_axis=True),
    dict(type="JitterPoints", sigma=0.04, vary=True),
    dict(type="AddHeightNoise"),
    dict(type="BendGround"),
    dict(type="BendGround", max_slope=0.8, wavelength=50, probability=0.15),
    dict(type="BendGround", max_slope=0.6, wavelength=18, probability=0.25),
    dict(type="AddEscarpment", probability=0.25),
    dict(type="AddEscarpment", probability=0.15),
    dict(type="AddEarthworks"),
    dict(type="AddLowNoise", probability=0.15),
    dict(type="ShiftPoints", limit=50),
    dict(type="DropFeatures", names=["return_number", "number_of_returns"], probability=0.4),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
optim_wrapper = dict(optimizer=dict(lr=4e-3))
train_cfg = dict(val_interval=10)
randomness = dict(seed=1)
minutes = 45
