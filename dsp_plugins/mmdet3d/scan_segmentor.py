"""mmdet3d's segmentor, for users' own scans."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmengine.registry import MODELS
from torch import Tensor

from ..data import Preprocessing, Scene, read_points
from ..data.coordinates import to_metres_with_z_up
from ..data.scenes.checks import check_scene
from ..errors import InputError
from ..files import blaming
from .stock_data import scene_points

if TYPE_CHECKING:
    from mmdet3d.models import EncoderDecoder3D as _Segmentor
else:
    _Segmentor = object

_MARGIN = 1e-4  # As a share of the block size.


@MODELS.register_module("ScanSegmentor3D")
def build_scan_segmentor(**arguments: Any) -> Any:
    """An ``EncoderDecoder3D`` that takes scenes of any width, and files of any readable format.

    It has the arguments and the ``state_dict`` keys of mmdet3d's class. The subclass is made here
    because importing this package must not need mmdet3d.
    """
    from mmdet3d.models import EncoderDecoder3D

    return type("ScanSegmentor3D", (_ForScans, EncoderDecoder3D), {})(**arguments)


class _ForScans(_Segmentor):
    def test_step(self, data: dict[str, Any]) -> list:
        """Given paths, as by ``inference_segmentor``, it prepares the files as in training."""
        from mmdet3d.structures import Det3DDataSample

        if "lidar_points" in data:
            points = [self._read(Path(path)) for path in data["lidar_points"]["lidar_path"]]
            samples = [Det3DDataSample() for _ in points]
            data = {"inputs": {"points": points}, "data_samples": samples}
        return super().test_step(data)

    def _read(self, path: Path) -> Tensor:
        fields = getattr(self, "dataset_meta", {}).get("preprocessing")
        if fields is None:
            raise InputError("Give init_model a checkpoint, which says how to prepare a scan.")
        file, trained = read_points(path), Preprocessing.from_plain(fields)
        unit = "m" if file.states_unit else trained.unit
        with blaming(path):
            scene = Scene.of(*to_metres_with_z_up(file.xyz, file.fields, unit, trained.up), trained)
            check_scene(scene, trained)
            if len(scene) != len(file.xyz):
                raise InputError("has points that cannot be labelled. Use dsp predict for it.")
        return scene_points(scene)

    def _sliding_patch_generation(
        self,
        points: Tensor,
        num_points: int,
        block_size: float,
        sample_rate: float = 0.5,
        use_normalized_coord: bool = False,
        eps: float = 1e-3,
    ) -> tuple[Tensor, Tensor]:
        # mmdet3d places no window unless the stride exceeds what the scene lacks of a whole block.
        narrowest = float((points[:, :2].amax(0) - points[:, :2].amin(0)).min())
        sample_rate = max(sample_rate, 1 - narrowest / block_size + _MARGIN)
        eps = max(eps, _MARGIN * block_size)
        return super()._sliding_patch_generation(
            points, num_points, block_size, sample_rate, use_normalized_coord, eps
        )
