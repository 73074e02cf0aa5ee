# A narrow scene network, which trains in minutes on a CPU.
model = dict(
    type="PointSegmentor",
    backbone=dict(
        type="DualScalePointNet2",
        in_channels=6,
        num_samples=(1024, 256, 64),
        channels=((32, 32), (64, 64), (128, 128)),
        k=16,
        num_kernels=4,
        resolutions=(6, 4, 4),
        heads=(1, 2, 4),
    ),
    decode_head=dict(
        type="PointSegmentationHead",
        in_channels=(6, 32, 64, 128),
        num_classes=13,
        up_channels=((128,), (64,), (64,)),
        channels=(64,),
        dropout=(0.1,),
    ),
)
