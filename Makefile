LAKE ?= examples/lake
PYTHON ?= python3

# Recipes read these from the environment, so a folder's name may hold spaces, quotes or a dollar sign.
override LAKE := $(value LAKE)
override DATA := $(value DATA)
export LAKE DATA

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
TORCH := torch==2.13.0

.PHONY: run test models

run: .venv/has-encoder
	@RUN=.run $(BIN)/datahub-joins ingest recipes/local.yml
	@echo
	@$(BIN)/datahub-joins joins --store .run/store
	@echo
	@echo "Catalog: .run/catalog.db (DataHub Lite) and .run/metadata.json"
	@$(BIN)/datahub-joins report --store .run/store --output .run/report.html

test: .venv/has-everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

models: .venv/has-encoder
	$(BIN)/python -m datahub_joins.train.shipped "$${DATA:?Name the data folder: make models DATA=folder}"

# The default build of torch for Linux brings gigabytes of CUDA. So take a CPU build if pip's index has one,
# or else let uv fetch it from PyTorch. Where 2.13.0 has no build at all, the extra picks a release.
.venv/has-torch:
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing torch. The first run takes a few minutes."
	@$(INSTALL) '$(TORCH)+cpu' 2>/dev/null \
		|| { $(INSTALL) uv && $(BIN)/uv pip install --quiet --python .venv --torch-backend cpu '$(TORCH)'; } \
		|| $(INSTALL) '$(TORCH)' \
		|| echo "There is no $(TORCH) for this machine, so pip will choose a release."
	@touch $@

.venv/has-encoder: pyproject.toml | .venv/has-torch
	$(INSTALL) --editable '.[encoder]'
	@touch $@

.venv/has-everything: pyproject.toml | .venv/has-torch
	$(INSTALL) --editable '.[all,dev]'
	@touch $@ .venv/has-encoder
