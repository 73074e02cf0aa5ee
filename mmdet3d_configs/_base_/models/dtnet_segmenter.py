model = dict(
    type="PointSegmentor",
    backbone=dict(
        type="DTNetBackbone",
        in_channels=3,
        num_samples=(512, 128),
        radii=((0.1, 0.2, 0.4), (0.4, 0.8)),
        ks=((32, 64, 128), (64, 128)),
        channels=(((32, 32, 64), (64, 64, 128), (64, 96, 128)), ((128, 128, 256), (128, 196, 256))),
        xyz_as_feature=True,
    ),
    decode_head=dict(
        type="PointSegmentationHead",
        in_channels=(3, 320, 512, 1024),
        num_classes=50,
        up_channels=((256, 256), (256, 128), (128, 128)),
        power=2,
        dpct=dict(),
        xyz_copies=2,
        num_categories=16,
        channels=(128,),
        dropout=(0.5,),
    ),
)
