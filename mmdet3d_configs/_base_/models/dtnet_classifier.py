model = dict(
    type="ShapeClassifier",
    backbone=dict(type="DTNetBackbone", in_channels=3),
    decode_head=dict(
        type="ShapeClassificationHead",
        in_channels=(3, 320, 640, 1024),
        num_classes=40,
        point_channels=(),
        channels=(512, 256),
        dropout=(0.4, 0.5),
    ),
)
