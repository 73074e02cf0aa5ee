"""What a new user does first. ``run`` calls it in an empty folder, in a new environment."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import dsp_plugins
from dsp_plugins.data import read_points
from dsp_plugins.data.io import write_points
from dsp_plugins.data.synthetic.furniture import chair
from dsp_plugins.data.synthetic.rooms import ROOM_CLASSES, generate_room


def dsp(command):
    program = Path(sys.executable).with_name("dsp")
    return subprocess.check_output([program, *command.split()], text=True)


assert Path(dsp_plugins.__file__).is_relative_to(sys.prefix)
rng = np.random.default_rng(0)

corners = np.concatenate(list(chair(rng).values())).reshape(-1, 3)
faces = np.insert(np.arange(len(corners)).reshape(-1, 3), 0, 3, axis=1)
with Path("chair.off").open("w") as file:
    np.savetxt(file, corners, header=f"OFF\n{len(corners)} {len(faces)} 0", comments="")
    np.savetxt(file, faces, "%d")
assert dsp("predict dspoint-modelnet40 chair.off").split()[0] == "chair"
assert "Protocol" in dsp("weights dspoint-modelnet40")

xyz, truth = generate_room(rng, density=1000)
grey = dict.fromkeys(("red", "green", "blue"), np.full(len(xyz), 128, np.uint8))
write_points(Path("room.ply"), dict(zip("xyz", xyz.T, strict=True)) | grey)
dsp("predict dspoint-indoor room.ply --picture")
floor = read_points("room_labelled.ply").fields["label"][truth == ROOM_CLASSES.index("floor")]
assert np.mean(floor == 1) > 0.9
assert Path("room_labelled.png").is_file()

brief = "train_cfg.max_epochs=1 train_dataloader.dataset.size=48"
dsp(f"train dspoint-small_1xb16-8e_generated-shapes --work-dir run --cfg-options {brief}")
assert len(dsp("predict run/weights.safetensors chair.off").splitlines()) == 5
