model = dict(
    type="ShapeClassifier",
    backbone=dict(
        type="DSPointBackbone",
        in_channels=3,
        channels=(64, 64, 128),
        resolutions=(8, 6, 4),
        heads=(1, 2, 4),
    ),
    decode_head=dict(
        type="ShapeClassificationHead",
        in_channels=(3, 128),
        num_classes=40,
        point_channels=(1024,),
        channels=(512,),
        dropout=(0.5,),
        label_smoothing=0.2,
    ),
)
