PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
VULKAN_DRIVER := share/vulkan/icd.d/lvp_icd.$(shell uname -m).json
LITERT = $(shell $(BIN)/python -c 'import ai_edge_litert as m; print(m.__path__[0])')
LITERT_VERSION = $(shell $(BIN)/python -c 'import ai_edge_litert as m; print(m.__version__)')

.PHONY: intel scoreboard frameworks generate conformance requirements witnesses strength audit test quick lint runtimes targets constraints docs

generate: $(INSTALLED)
	$(BIN)/opgrid generate --out zips

conformance: generate
	$(BIN)/opgrid run zips --results zips/results.jsonl \
		--backend litert-reference --backend litert-builtin --backend litert-xnnpack
	mkdir -p build
	$(BIN)/opgrid run zips --results build/threads.jsonl \
		--backend litert-builtin --backend-option threads=3
	$(BIN)/opgrid generate --must-refuse --out build/must-refuse
	$(BIN)/opgrid run build/must-refuse --results build/must-refuse.jsonl \
		--backend litert-reference --backend litert-builtin --backend litert-xnnpack

# Each requirement must have a witness or a reason, and under 2% of them a reason.
requirements: generate
	mkdir -p build
	$(BIN)/opgrid coverage zips --requirements | tee build/requirements.txt
	grep -Eq 'with a reason \([01](\.[0-9]+)?%\), 0 holes$$' build/requirements.txt

# Search for the witnesses that are missing, and add them to ops/kernels/witnessed/.
witnesses: generate
	$(BIN)/python -m opgrid.search.requirements zips

# Correct variants of the kernels must pass, on a sample of the sets.
strength: generate
	$(BIN)/python benchmarks/strength.py zips avg_pool exp fully_connected less mul softmax \
		witness_average_pool_2d witness_conv_2d witness_mul witness_transpose_conv

# A sample of the catalogue, converted both in batches and alone.
audit: $(INSTALLED)
	$(BIN)/opgrid generate --audit --out build/audit \
		cond_nested conv_relu6 conv_with_shared_weights fuse_binary_after mul pad softmax \
		stablehlo_case static_hashtable tensor_list_concat unidirectional_sequence_lstm

# The scoreboard's two tables. A runtime that is not installed gets no row.
scoreboard: generate
	rm -rf build/editions build/scoreboard
	$(BIN)/python benchmarks/editions.py build/editions
	$(BIN)/python benchmarks/scoreboard.py zips build/scoreboard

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
	$(BIN)/python docs/scripts/operators.py
	$(BIN)/python docs/scripts/intervals.py
	$(BIN)/python docs/scripts/commands.py

# The other runtimes; without them their tests skip. tflite-runtime needs Python 3.11 and NumPy 1.
runtimes: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt openvino tflite-micro opencv-python-headless MNN
	$(PYTHON) -m venv .venv-tflite-runtime
	.venv-tflite-runtime/bin/pip install --quiet numpy==1.26.4 tflite-runtime==2.14.0

# A GPU in software, Arm under qemu, Vela, LiteRT.js and the C runner; without them their tests
# skip. It needs Debian 12, micromamba, npm and a C compiler.
targets: .venv-gpu/activate .venv-arm/python examples/litert_js/node_modules build/runner
	$(BIN)/pip install --quiet --constraint constraints.txt ethos-u-vela

# Intel's NPU plug-in loads only beside this release of OpenVINO. Without its dependencies, that has
# no telemetry.
intel:
	$(PYTHON) -m venv .venv-intel
	.venv-intel/bin/pip install --quiet --constraint constraints.txt ai-edge-litert
	.venv-intel/bin/pip install --quiet --no-deps openvino==2026.5.0

# The environment of `--source torch` and `--source jax`. Their packages ask for an older LiteRT than
# opgrid does, so that is replaced last, and one release of its kernels judges every source.
frameworks: .venv-frameworks/installed

.venv-frameworks/installed: constraints-frameworks.txt requirements-run.txt
	$(PYTHON) -m venv .venv-frameworks
	.venv-frameworks/bin/pip install --quiet --constraint $< torch
	.venv-frameworks/bin/pip install --quiet --constraint $< litert-torch expecttest \
		$$(grep -Eo '^[a-z0-9-]+' requirements-run.txt)
	.venv-frameworks/bin/pip install --quiet --no-deps --constraint constraints.txt ai-edge-litert --editable .
	touch $@

.venv-gpu/activate:
	micromamba create --quiet --yes --prefix "$(CURDIR)/.venv-gpu" --channel conda-forge \
		mesa-lavapipe=26.2.3 libvulkan-loader
	printf '%s\n' 'export LD_LIBRARY_PATH="$(CURDIR)/.venv-gpu/lib"' \
		'export VK_ICD_FILENAMES="$(CURDIR)/.venv-gpu/$(VULKAN_DRIVER)"' >$@

.venv-arm/python: examples/arm_python.sh $(INSTALLED)
	PYTHON=$(BIN)/python examples/arm_python.sh .venv-arm

examples/litert_js/node_modules: examples/litert_js/package.json
	npm install --prefix examples/litert_js --no-package-lock --no-audit --no-fund --silent
	touch $@

build/runner: $(wildcard runners/c/*) $(INSTALLED)
	mkdir -p build
	$(CC) -std=c99 -O2 -DLITERT_VERSION='"$(LITERT_VERSION)"' runners/c/runner.c runners/c/litert.c \
		-L"$(LITERT)" -Wl,-rpath,"$(LITERT)" -lLiteRt -ldl -o $@

constraints: runtimes targets
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
