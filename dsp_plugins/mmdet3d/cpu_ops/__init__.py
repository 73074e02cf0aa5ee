"""Lets mmcv's point operators take CPU tensors, so that stock mmdet3d networks need no GPU.

Importing this package is all that it takes, before or after mmdet3d::

    custom_imports = dict(imports=["dsp_plugins.mmdet3d.cpu_ops"])

It covers ``furthest_point_sample``, ``furthest_point_sample_with_dist``, ``ball_query``, ``knn``,
``three_nn``, ``three_interpolate``, ``gather_points``, ``grouping_operation``,
``assign_score_withk``, ``points_in_boxes_all`` and ``points_in_boxes_part``, and so the modules
that are built on them. CUDA tensors still go to mmcv.
"""

from .patching import patch_mmcv

patch_mmcv()
