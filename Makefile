# Each target installs what it needs into .venv.
PYTHON ?= python3
VENV ?= .venv
OUTPUT_DIR ?= out
EXAMPLE := out/example.onnx
MODEL ?= $(EXAMPLE)
BIN := $(VENV)/bin
OLDEST_TESTS := \
	unittests/extensions/back/ir/test_old_openvino.py \
	unittests/extensions/back/ir/test_false_merges.py \
	unittests/extensions/back/ir/test_integer_kernels.py \
	unittests/extensions/back/ir/test_size_bounds.py \
	unittests/extensions/back/ir/test_dynamic_products.py \
	unittests/mo/back/onnx/test_kernels.py \
	unittests/mo/editing \
	unittests/mo/test_api.py \
	unittests/mo/verify
REVERSED_TESTS := unittests/extensions/middle unittests/extensions/back/fusions unittests/extensions/back/ir

.PHONY: convert test test-reversed test-oldest lint format benchmark
.NOTPARALLEL:
.DELETE_ON_ERROR:

# make convert [MODEL=path] [OUTPUT_DIR=path] [ARGS="more flags"]
convert: $(VENV)/.installed $(filter $(EXAMPLE),$(MODEL))
	$(BIN)/python mo.py --input_model "$(MODEL)" --output_dir "$(OUTPUT_DIR)" $(ARGS)

# make test [ARGS="-k pad"]
test: $(VENV)/.installed-test
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal $(ARGS)

# The oldest supported libraries and runtimes, in an environment of their own. They need Python 3.11 or 3.12.
# OpenVINO 2025.3 follows, as it has faults that neither the oldest release nor the newest has.
test-oldest:
	$(MAKE) VENV=$(VENV)/oldest $(VENV)/oldest/.installed-oldest
	$(VENV)/oldest/bin/python -m pytest $(OLDEST_TESTS) $(ARGS)
	$(VENV)/oldest/bin/pip install --quiet --disable-pip-version-check --no-deps --upgrade --target $(VENV)/between openvino==2025.3.0
	PYTHONPATH=$(VENV)/between $(VENV)/oldest/bin/python -m pytest $(wordlist 1,3,$(OLDEST_TESTS)) $(ARGS)

# The tests of the rules that compete most, with their files in the reverse order. ARGS=unittests takes all tests.
test-reversed: $(VENV)/.installed-test
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal --reverse-files $(REVERSED_TESTS) $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	sed '/^| Operator /,$$d' docs/operator-table.md > $(VENV)/operator-table.md
	$(BIN)/python mo.py --list_ops >> $(VENV)/operator-table.md
	cp $(VENV)/operator-table.md docs/operator-table.md
	$(BIN)/python -m mo.cli.op_reference > $(VENV)/op-reference.md
	cp $(VENV)/op-reference.md docs/op-reference.md

# make benchmark [ARGS="magika --runs 5"]
benchmark: $(VENV)/.installed-benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

$(EXAMPLE): examples/make_model.py | $(VENV)/.installed
	$(BIN)/python examples/make_model.py $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@ $(VENV)/.installed $(if $(filter dev,$*),$(VENV)/.installed-test)
