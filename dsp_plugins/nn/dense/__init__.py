"""Building blocks that know no geometry: linear maps, norms, MLPs and attention."""
