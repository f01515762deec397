LAKE ?= examples/lake
PYTHON ?= python3

# Recipes read these from the environment, so a folder's name may hold spaces, quotes or a dollar sign.
override LAKE := $(value LAKE)
override DATA := $(value DATA)
export LAKE DATA

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
TORCH := torch==2.13.0

LOWEST := .venv-lowest
UV := $(LOWEST)/bin/uv
# The oldest Python that the project supports, if the PATH or pyenv has it.
OLDEST_PYTHON = $(shell PYENV_VERSION=3.10 python3.10 -c 'import sys; print(sys.executable)' 2>/dev/null || echo $(PYTHON))
# The core: what needs neither torch nor a browser, less most of the catalog's slow tests.
CORE_TESTS := $(addprefix tests/,agents commands databases discover lake matching pipeline profile release sql store train) \
	$(addprefix tests/catalog/test_,doctor.py recipe.py source.py sql.py) \
	$(addprefix tests/report/test_,api.py chains.py exports.py) \
	tests/sidecar/test_connections.py
ENGINES := $(CURDIR)/.engines
PARALLEL := --numprocesses=auto --maxprocesses=4 --dist=loadfile

.PHONY: run test test-engines test-lowest models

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
	$(BIN)/pytest $(PARALLEL)

# The SQL in PostgreSQL, Trino, Spark and dbt, and PostgreSQL, MariaDB and Trino as sources.
# It needs the servers of PostgreSQL and MariaDB, and micromamba, and installs the rest.
test-engines: .venv/has-engines .engines/has-trino .engines/has-dbt
	SQL_ENGINES='postgres trino spark' DATABASES='postgres mariadb trino' \
		TRINO_PREFIX='$(ENGINES)/trino' JAVA_HOME='$(ENGINES)/trino/lib/jvm' \
		DBT='$(ENGINES)/dbt/bin/dbt' $(BIN)/pytest tests/sql tests/databases

# uv compiles no bytecode, so Python must keep what it compiles, or each new process would start slowly.
test-lowest: $(LOWEST)/has-everything
	PYTHONDONTWRITEBYTECODE= $(LOWEST)/bin/pytest $(PARALLEL) $(CORE_TESTS)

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

.venv/has-engines: .venv/has-everything
	$(INSTALL) 'pyspark>=4' trino
	@touch $@

# The package brings Java, which Spark uses too.
.engines/has-trino:
	micromamba create --yes --quiet --prefix '$(ENGINES)/trino' --channel conda-forge trino-server=434
	@touch $@

# dbt pins libraries that we use, so it has its own environment. Its later releases download a parser as they install.
.engines/has-dbt:
	$(PYTHON) -m venv --clear .engines/dbt
	.engines/dbt/bin/pip install --quiet --disable-pip-version-check 'dbt-core>=1.10,<1.11' dbt-duckdb dbt-postgres
	@touch $@

# Each dependency but torch at its lower bound, beside DataHub's own sources for S3 and Delta Lake.
# The test tools come second, at the newest versions that leave those as they are.
$(LOWEST)/has-everything: pyproject.toml
	$(OLDEST_PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check 'uv>=0.10'
	echo torch > $(LOWEST)/excluded.txt
	$(UV) pip install --quiet --python $(LOWEST) --resolution lowest-direct --excludes $(LOWEST)/excluded.txt \
		--editable '.[all]' 'acryl-datahub[s3,delta-lake]'
	$(UV) pip freeze --quiet --python $(LOWEST) --exclude-editable > $(LOWEST)/versions.txt
	$(UV) pip install --quiet --python $(LOWEST) --constraints $(LOWEST)/versions.txt --editable '.[dev]'
	@touch $@
