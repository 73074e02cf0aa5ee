model = dict(
    type="PointSegmentor",
    backbone=dict(
        type="DualScalePointNet2",
        in_channels=9,
        num_samples=(1024, 256, 64, 16),
        channels=((32, 32, 64), (64, 64, 128), (128, 128, 256), (256, 256, 512)),
        local_op="paconv",
        resolutions=(8, 6, 4, 4),
        heads=(1, 2, 4, 8),
    ),
    decode_head=dict(
        type="PointSegmentationHead",
        in_channels=(9, 64, 128, 256, 512),
        num_classes=13,
        up_channels=((256, 256), (256, 256), (256, 128), (128, 128, 128)),
        channels=(128,),
        dropout=(0.5,),
    ),
    loss_regularization=dict(type="WeightBankLoss", loss_weight=10.0),
)
