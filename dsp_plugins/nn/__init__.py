"""The papers' layers, for PyG. Each holds its plain equation, and ``ops.fused`` its faster form."""

from .branches.co_attention import CoAttention
from .branches.fusion import HighFrequencyFusion
from .branches.metric_attention import MetricAttention
from .branches.point_attention import PointAttention
from .branches.voxel_attention import VoxelAttention
from .conv.density_conv import DensityConv
from .conv.dynamic_kernel_conv import DynamicKernelConv
from .conv.edge_conv import EdgeMLPConv
from .conv.kpconv import KPConv
from .conv.light_edge_conv import LightEdgeConv
from .conv.neighbour_conv import NeighbourConv
from .conv.paconv import PAConv, weight_bank_penalty
from .conv.set_conv import SetConv
from .conv.voxel_conv import VoxelConv
from .dense.mlp import MLP, LinearNormReLU
from .downsample import FeatureDownsample
from .dpct_conv import DPCTConv
from .dual_scale_block import DualScaleBlock
from .dual_scale_conv import DualScaleConv
from .upsample import FeatureUpsample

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
    "LightEdgeConv",
    "LinearNormReLU",
    "MetricAttention",
    "NeighbourConv",
    "PAConv",
    "PointAttention",
    "SetConv",
    "VoxelAttention",
    "VoxelConv",
    "weight_bank_penalty",
]
