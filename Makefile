PYTHON ?= python3
BIN := .venv/bin
PINS := -c constraints.txt
DEMO := dspoint-small_1xb8-6e_generated-rooms
MMDET3D := mmdet==3.3.0 mmdet3d==1.4.0 "nuscenes-devkit>=1.2" "numpy<2" "setuptools<80"

.PHONY: demo test lint bench bench-mmdet3d test-install test-mmdet3d test-classic test-gpu bench-gpu

demo: .venv/.installed
	$(BIN)/dsp train $(DEMO) --work-dir work_dirs/demo
	$(BIN)/dsp test $(DEMO) work_dirs/demo/weights.safetensors --work-dir work_dirs/demo \
		--show-dir work_dirs/demo

test: lint
	$(BIN)/pytest -n 2

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed
	$(BIN)/pip install $(PINS) -e ".[bench]"
	$(BIN)/python -m benchmarks $(ONLY)
	$(if $(ONLY),,$(MAKE) bench-mmdet3d)

# The peers that only the other stacks have: mmdet3d, and torch-cluster.
bench-mmdet3d: .venv-mmdet3d/.installed .venv-classic/.installed
	.venv-mmdet3d/bin/python -m benchmarks openmmlab
	.venv-classic/bin/python -m benchmarks pyg
	.venv-classic/bin/python -m pip install pykdtree fpsample==0.3.3 "numpy<2"
	.venv-classic/bin/python -m benchmarks operators --match 'kNN, (32|16) '

# These two use the Python that you have, which needs only torch, PyG and Triton (and pytest).
test-gpu:
	$(PYTHON) -m pytest --gpu tests/gpu tests/ops tests/nn tests/models \
		--ignore tests/ops/test_runtime.py

bench-gpu:
	$(PYTHON) -m benchmarks gpu layers networks

test-install:
	PYTHON=$(PYTHON) tests/install/run

test-mmdet3d: .venv-mmdet3d/.installed
	.venv-mmdet3d/bin/pytest -n 2 tests/openmmlab/real

test-classic: .venv-classic/.installed
	.venv-classic/bin/pytest -n 2 --every-stack

.venv/.installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(PINS) -e ".[dev]"
	$(call finish,.venv)

# mmcv has no wheel for today's torch. It is compiled once, without optimisation, and kept.
.venv-mmdet3d/.installed: PIP := .venv-mmdet3d/bin/pip
.venv-mmdet3d/.installed: WHEELS = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/dsp_plugins/wheels/$$( \
	.venv-mmdet3d/bin/python -c "import sys, torch; \
	print(f'torch-{torch.__version__}-{sys.implementation.cache_tag}')")
.venv-mmdet3d/.installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv-mmdet3d
	$(PIP) install $$(grep -E '^torch' constraints.txt) "numpy<2" "setuptools<80" wheel ninja packaging
	ls "$(WHEELS)"/mmcv-2.1.0-*.whl || PATH="$(CURDIR)/.venv-mmdet3d/bin:$$PATH" MAX_JOBS=2 \
		CFLAGS="-O0 -g0" CXXFLAGS="-O0 -g0" \
		$(PIP) wheel --no-deps --no-build-isolation --no-cache-dir -w "$(WHEELS)" mmcv==2.1.0
	$(PIP) install "$(WHEELS)"/mmcv-2.1.0-*.whl $(MMDET3D) -e ".[test]"
	$(call finish,.venv-mmdet3d)

.venv-classic/.installed: setup.cfg
	test -d .venv-classic || micromamba create -y -p "$(CURDIR)/.venv-classic" -c conda-forge \
		python=3.10 pytorch=2.1.2 mmcv=2.1.0 mmdet=3.3.0 pytorch_cluster pytorch_scatter \
		pytorch_geometric numba pip
	.venv-classic/bin/python -m pip install $(MMDET3D) -e ".[test]"
	$(call finish,.venv-classic)

# mmengine asks for the desktop OpenCV, which does not load on a server that lacks libGL.
define finish
$1/bin/python -c "import cv2" || { $1/bin/python -m pip uninstall -y opencv-python && \
	$1/bin/python -m pip install --force-reinstall --no-deps opencv-python-headless; }
touch $@
endef
