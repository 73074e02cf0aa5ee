PYTHON ?= python3
BIN := .venv/bin
PINS := -c constraints.txt

.PHONY: demo test lint bench

demo: .venv/.installed
	$(BIN)/dsp train dspoint-small_1xb16-8e_generated-shapes --work-dir work_dirs/demo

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

.venv/.installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(PINS) -e ".[dev]"
	$(call headless_opencv,$(BIN)/python)
	touch $@

# mmengine asks for the desktop OpenCV, which does not load on a server that lacks libGL.
define headless_opencv
$1 -c "import cv2" || { $1 -m pip uninstall -y opencv-python && \
	$1 -m pip install --force-reinstall --no-deps opencv-python-headless; }
endef
