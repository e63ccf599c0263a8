PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# pip compiles nothing, to save a minute, so Python must be free to keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE
PYTEST = $(BIN)/python -m pytest -n 2

.PHONY: demo test test-slow lint

demo: $(VENV)/.installed
	$(BIN)/python train.py --epochs 20
	$(BIN)/python translate.py "The children are playing in the garden."

test: $(VENV)/.installed
	$(PYTEST) --dist worksteal

test-slow: $(VENV)/.installed .venv-transformers/.installed
	$(BIN)/python -m pip install --quiet --no-compile -e '.[slow-test]'
	$(PYTEST) --dist loadfile -m slow

lint: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --no-compile -e '.[lint]'
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile -r requirements.txt
	touch $@

# What imported models are checked against. The product never needs it.
.venv-transformers/.installed: tests/pretrained/requirements.txt
	$(PYTHON) -m venv .venv-transformers
	.venv-transformers/bin/python -m pip install --quiet --no-compile -r $<
	touch $@
