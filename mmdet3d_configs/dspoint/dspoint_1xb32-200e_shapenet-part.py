_base_ = [
    "../_base_/models/dspoint_dgcnn.py",
    "../_base_/datasets/shapenet_part.py",
    "../_base_/schedules/adam-step-200e.py",
    "../_base_/default_runtime.py",
]
