PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
DATA ?= ../shared/data
BENCHMARKS ?= prepare_speed crop_accuracy tracking sound_and_lips large_videos segmenting commands \
	storage housekeeping listing scale validation many_speakers report review recording sitting_order \
	loading models gpu

.PHONY: demo test lint install docs bench

demo: install
	$(BIN)/lipdata demo demo $(if $(VIDEOS),--videos "$$VIDEOS")

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(INSTALLED)
	@$(BIN)/lipdata fetch --mirrors

# torch first and with its dependencies, since those differ by platform. The rest without
# theirs, since face-alignment asks for a second OpenCV that would overwrite the headless one.
$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Python 3.11 or later is needed: make PYTHON=python3.12')"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock torch
	$(BIN)/pip install --quiet --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

docs: $(INSTALLED)
	$(BIN)/python -m lipcli.reference docs/commands.md

bench: install .venv-mediapipe/installed
	@echo "| What | Measured | Target | |"; echo "|---|---|---|---|"
	@for name in $(BENCHMARKS); do \
		$(BIN)/python benchmarks/$$name.py "$(DATA)" || exit; \
	done

.venv-mediapipe/installed:
	$(PYTHON) -m venv .venv-mediapipe
	.venv-mediapipe/bin/pip install --quiet mediapipe==0.10.21 av
	touch $@
