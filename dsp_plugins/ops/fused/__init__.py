"""The layers' equations, rearranged for speed.

Each function says which plain expression it equals, and ``tests/ops/fused/`` holds it to that.
``dispatch.can_fuse`` decides when a layer may use one.
"""
