# The README describes these targets. Whatever they make goes under target/.

export PYTHONPATH := $(CURDIR)/mount-scripts
export PYTHONDONTWRITEBYTECODE := 1
export HADOOP_VERSION SCALE FULL ONLY ROUNDS PEERS

VENV := target/venv/bin
CARGO_BUILD := cargo build --release --locked --bins --examples $(CARGO_FLAGS)
MVN := mvn -B -q -Djansi.noreset=true -f hadoop/pom.xml
JARS := target/java/built
JAVA_SOURCES := $(shell find hadoop -type f)
SHELL_SOURCES := .ci/run $(shell grep -rlE '^.!.*sh$$' mount-scripts)
SUITE ?= mount
RELEASES := $(notdir $(filter-out %.md,$(wildcard tests/released/*)))

.PHONY: build dist tools demo cluster-up cluster-down lint format test soak freeze bench clean
.NOTPARALLEL:

build:
	@mount-scripts/setup.sh run
	$(CARGO_BUILD)
	@$(MAKE) --no-print-directory -s $(JARS)

$(JARS): $(JAVA_SOURCES)
	$(MVN) -DskipTests package
	touch $@

dist: build
	@mount-scripts/setup.sh dist
	@mount-scripts/package/dist.sh

tools:
	@mount-scripts/setup.sh test

# The pipe only runs both sides at once, so that downloads cost no time, and Ctrl-C ends both.
demo: SHELL := bash
demo:
	@echo "[1/6] Building MemLoop, and fetching Hadoop. The first time, this takes some minutes."
	@mount-scripts/setup.sh run
	@set -o pipefail; { $(MAKE) -s $(JARS) && python3 -m localcluster fetch; } >&2 | $(CARGO_BUILD)
	@python3 -m localcluster.demo

cluster-up: build
	@python3 -m localcluster up

cluster-down:
	@python3 -m localcluster down

lint: tools
	cargo fmt --check
	cargo clippy --release --locked --all-targets -- -D warnings
	$(MVN) spotless:check checkstyle:check
	shellcheck $(SHELL_SOURCES)
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/mypy

format: tools
	cargo fmt
	$(MVN) spotless:apply
	$(VENV)/ruff format

test: lint build
	cargo test --release --locked $(CARGO_FLAGS)
	$(MVN) test
	$(VENV)/pytest

soak: tools build
	@mount-scripts/setup.sh soak
	@mount-scripts/build-release.sh $(RELEASES)
	$(VENV)/pytest -m soak

freeze: tools build
	@mount-scripts/build-release.sh $(or $(RELEASE),$(error give RELEASE=COMMIT))
	$(VENV)/python tests/freeze.py $(RELEASE)

bench: tools build
	@mount-scripts/setup.sh bench-$(SUITE)
	@$(VENV)/python -m bench $(SUITE)

clean: cluster-down
	rm -rf target
