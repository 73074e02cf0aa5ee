_base_ = [
    "../_base_/models/dspoint_pointnet2.py",
    "../_base_/datasets/s3dis.py",
    "../_base_/schedules/sgd-step-100e.py",
    "../_base_/default_runtime.py",
]
