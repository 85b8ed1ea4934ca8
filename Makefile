PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: generate conformance audit test quick lint runtimes constraints docs

generate: $(INSTALLED)
	$(BIN)/opgrid generate --out zips

conformance: generate
	$(BIN)/opgrid run zips --results zips/results.jsonl \
		--backend litert-reference --backend litert-builtin --backend litert-xnnpack

# A sample of the catalogue, converted both in batches and alone.
audit: $(INSTALLED)
	$(BIN)/opgrid generate --audit --out build/audit \
		conv_relu6 conv_with_shared_weights fuse_binary_after mul pad softmax \
		static_hashtable unidirectional_sequence_lstm

# The tests start opgrid hundreds of times, so its bytecode should be kept.
test: $(INSTALLED)
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist worksteal

# For the edit loop: some tests of every folder.
quick: $(INSTALLED)
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist worksteal -m "not slow"

# mypy and import-linter find a package by its folder's name, so they get a link called opgrid.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/source && ln -sfn ../.. .venv/source/opgrid
	MYPYPATH=.venv/source $(BIN)/mypy -p opgrid
	PYTHONPATH=.venv/source $(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python docs/operators.py

# The other runtimes; without them their tests skip. tflite-runtime needs Python 3.11 and NumPy 1.
runtimes: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt openvino tflite-micro
	$(PYTHON) -m venv .venv-tflite-runtime
	.venv-tflite-runtime/bin/pip install --quiet numpy==1.26.4 tflite-runtime==2.14.0

constraints: runtimes
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
