"""Each network against the best form of its plain version: in evaluation, and a training step."""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import torch

from dsp_plugins import load_predictor, models
from dsp_plugins.checkpoint import Checkpoint

from . import inputs, plain
from .inputs import blocks, shapes
from .timing import Case
from .work import forward, step

# The network, its clouds and their size, and the batch sizes of a forward pass and of a step.
# Most steps use less than the papers' batch size, so that the plain form fits in memory.
NETWORKS = {
    "dspoint_classifier": (partial(models.DSPointClassifier, 40), shapes, 1024, 32, 32),
    "dspoint_part_segmenter": (partial(models.DSPointPartSegmenter, 50), shapes, 2048, 8, 4),
    "dspoint_scene_segmenter": (partial(models.DSPointSceneSegmenter, 13), blocks, 4096, 8, 4),
    "dtnet_classifier": (partial(models.DTNetClassifier, 40), shapes, 1024, 16, 8),
    "dtnet_segmenter": (partial(models.DTNetSegmenter, 50), shapes, 2048, 8, 4),
}


def cases() -> Iterator[Case]:
    for name, (_, _, points, forward_size, step_size) in NETWORKS.items():
        for size, mode in ((forward_size, forward), (1, forward), (step_size, step)):
            title = f"{name}, {size} × {points:,}, {mode.__name__}"
            yield Case(title, partial(compare, name, size, mode), weigh=mode is step)
    for mode in (forward, step) if inputs.HAS_BFLOAT16 else ():
        title = f"dspoint_classifier, 32 × 1,024, {mode.__name__} in bfloat16"
        yield Case(title, partial(compare, "dspoint_classifier", 32, mode, bfloat16=True))
    if inputs.DEVICE.type == "cpu":
        yield Case("`load_predictor`, the shipped classifier, one cloud", predictor)


def network_and_clouds(name, size):
    build, load, points, _, _ = NETWORKS[name]
    return build().to(inputs.DEVICE), load(size, points)


def compare(name, size, mode, bfloat16=False):
    network, points = network_and_clouds(name, size)
    x, pos = points[..., 3:].contiguous(), points[..., :3].contiguous()
    category = torch.arange(len(points), device=points.device) % 16
    if not getattr(network.decode_head, "num_categories", 0):
        category = None
    _, batch = inputs.packed(points)
    plain_form = getattr(plain, name)
    forms = {
        "ours": partial(network, x.flatten(0, 1), pos.flatten(0, 1), batch, category=category),
        "plain": partial(plain_form, network, x, pos, category),
        "compiled": partial(torch.compile(plain_form), network, x, pos, category),
    }
    precision = torch.autocast(points.device.type, torch.bfloat16, enabled=bfloat16)
    contenders = {label: mode(network, precision(run)) for label, run in forms.items()}
    if mode is forward and points.is_cpu and not bfloat16:
        contenders["ONNX Runtime"] = onnx_runtime(network, points, category)
    return contenders


def predictor():
    """Ours also checks and scales the cloud, and ONNX Runtime is handed it ready."""
    predict, points = load_predictor("dspoint-modelnet40"), inputs.shapes(1, 1024)
    ours = partial(predict, points[0].numpy(), up="z")  # Without the finder, as in ONNX.
    return {"ours": ours, "ONNX Runtime": onnx_runtime(predict.network, points, None)}


def onnx_runtime(network, points, category):
    """Returns work that runs our own export of ``network`` on each cloud in turn."""

    @cache
    def session():
        import onnxruntime

        from dsp_plugins.inference.onnx_export import export_onnx

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Its threads still spin during a run, but not into the next contender's turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        names = list(map(str, range(network.decode_head.num_classes)))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "network.onnx")
            export_onnx(Checkpoint.of(network, names), path, points.size(1))
            return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    feeds = [{"points": cloud.numpy()} for cloud in points]
    for number, feed in enumerate(feeds if category is not None else ()):
        feed["category"] = category[number, None].numpy()
    return lambda: [session().run(None, feed) for feed in feeds]
