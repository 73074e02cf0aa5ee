model = dict(
    type="PointSegmentor",
    backbone=dict(
        type="DualScaleDGCNN",
        in_channels=3,
        channels=(64, 64, 64, 64, 64),
        local_op="paconv",
        resolutions=(8, 6, 4),
        heads=(1, 2, 4),
    ),
    decode_head=dict(
        type="PointSegmentationHead",
        in_channels=(3, 64, 64, 64, 64, 64, 1024),
        num_classes=50,
        up_channels=(),
        num_categories=16,
        category_channels=64,
        channels=(256, 256, 128),
        dropout=(0.4, 0.4),
    ),
)
