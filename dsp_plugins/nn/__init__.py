"""The papers' layers, for PyG. Each equation appears here, once."""

from .downsample import FeatureDownsample
from .dpct_conv import DPCTConv
from .dual_scale_block import DualScaleBlock
from .fusion import HighFrequencyFusion
from .mlp import MLP, LinearNormReLU
from .neighbour_conv import NeighbourConv
from .paconv import PAConv
from .set_conv import SetConv
from .voxel_attention import VoxelAttention

__all__ = [
    "MLP",
    "DPCTConv",
    "DualScaleBlock",
    "FeatureDownsample",
    "HighFrequencyFusion",
    "LinearNormReLU",
    "NeighbourConv",
    "PAConv",
    "SetConv",
    "VoxelAttention",
]
