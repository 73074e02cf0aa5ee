"""The papers' layers, for PyG. Each equation appears here, once."""

from .co_attention import CoAttention
from .density_conv import DensityConv
from .downsample import FeatureDownsample
from .dpct_conv import DPCTConv
from .dual_scale_block import DualScaleBlock
from .dual_scale_conv import DualScaleConv
from .dynamic_kernel_conv import DynamicKernelConv
from .edge_conv import EdgeMLPConv
from .fusion import HighFrequencyFusion
from .kpconv import KPConv
from .mlp import MLP, LinearNormReLU
from .neighbour_conv import NeighbourConv
from .paconv import PAConv, weight_bank_penalty
from .point_attention import PointAttention
from .set_conv import SetConv
from .upsample import FeatureUpsample
from .voxel_attention import VoxelAttention
from .voxel_conv import VoxelConv

__all__ = [
    "MLP",
    "CoAttention",
    "DPCTConv",
    "DensityConv",
    "DualScaleBlock",
    "DualScaleConv",
    "DynamicKernelConv",
    "EdgeMLPConv",
    "FeatureDownsample",
    "FeatureUpsample",
    "HighFrequencyFusion",
    "KPConv",
    "LinearNormReLU",
    "NeighbourConv",
    "PAConv",
    "PointAttention",
    "SetConv",
    "VoxelAttention",
    "VoxelConv",
    "weight_bank_penalty",
]
