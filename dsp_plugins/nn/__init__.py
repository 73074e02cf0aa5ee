"""The papers' layers, for PyG. Each equation appears here, once."""

from .downsample import FeatureDownsample
from .dpct_conv import DPCTConv
from .dual_scale_block import DualScaleBlock
from .dual_scale_conv import DualScaleConv
from .edge_conv import EdgeMLPConv
from .fusion import HighFrequencyFusion
from .mlp import MLP, LinearNormReLU
from .neighbour_conv import NeighbourConv
from .paconv import PAConv, weight_bank_penalty
from .set_conv import SetConv
from .upsample import FeatureUpsample
from .voxel_attention import VoxelAttention

__all__ = [
    "MLP",
    "DPCTConv",
    "DualScaleBlock",
    "DualScaleConv",
    "EdgeMLPConv",
    "FeatureDownsample",
    "FeatureUpsample",
    "HighFrequencyFusion",
    "LinearNormReLU",
    "NeighbourConv",
    "PAConv",
    "SetConv",
    "VoxelAttention",
    "weight_bank_penalty",
]
