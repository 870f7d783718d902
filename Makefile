# Two cargo profiles are used. `release` optimises everything, and is what `make build` gives. `quick` optimises only
# the code that plays and trains, and compiles in a fraction of the time. The tests and `make train` use it.
FEATURES = --workspace --exclude spar-python --locked $(if $(NCCL),--features spar/nccl)
RELEASE = --release $(FEATURES)
QUICK = --profile quick $(FEATURES)
LIGHT = --profile quick --package spar --no-default-features --locked
PYTHON = python3
TARGET = $(or $(CARGO_TARGET_DIR),target)
TORCH = $(realpath $(or $(LIBTORCH),.libtorch))
HAS_GPU = $(shell nvidia-smi -L >/dev/null 2>&1 && echo yes)

# The Python package, installed for its tests, and the torch that libtorch came with.
PACKAGE = $(abspath $(TARGET)/package)
PACKAGE_TESTS = PYTHONPATH=$(PACKAGE):$(dir $(TORCH)) $(PYTHON) -m pytest tests/package

.PHONY: build quick light train dist wheel gpu-kit stand-in light-copy package test test-onnx test-system test-python \
	test-slow bless lint check-aarch64 libtorch

# Every binary, with libtorch, in target/release.
build: libtorch
	cargo build $(RELEASE)

# The same in target/quick, with the tests. Their dependencies add features, so building both at once saves a rebuild.
quick: libtorch
	cargo build $(QUICK) --bins --tests --examples

# target/quick/spar without libtorch. It does everything that a single CPU host needs.
light:
	cargo build $(LIGHT)

train: $(if $(HAS_GPU),build,light)
	@exec "$(TARGET)/$(if $(HAS_GPU),release,quick)/spar" train $(ARGS)

dist: build
	@scripts/dist

# The Python package, in target/wheels. It holds no libtorch.
WHEEL_PROFILE = release
wheel: $(TARGET)/maturin/bin/maturin
	rm -rf python/sparzero/licenses "$(TARGET)/wheels"
	scripts/copy-licenses python/sparzero/licenses --package spar-python
	$< build --profile $(WHEEL_PROFILE) --out "$(TARGET)/wheels"

$(TARGET)/maturin/bin/maturin:
	$(PYTHON) -m venv "$(TARGET)/maturin"
	"$(TARGET)/maturin/bin/pip" install --quiet --disable-pip-version-check 'maturin>=1.9,<2'

package: wheel
	rm -rf "$(PACKAGE)"
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps --target "$(PACKAGE)" "$(TARGET)"/wheels/*.whl

gpu-kit: build
	@scripts/gpu-kit

# The tests' stand-in for a GPU. libtorch must have been found before its folder can be named.
stand-in: libtorch
	@$(MAKE) --no-print-directory $(TARGET)/stand-in/libtorch.so

$(TARGET)/stand-in/libtorch.so: $(wildcard tests/stand_in/*.cpp tests/stand_in/*.h)
	mkdir -p $(@D)
	$(CXX) -std=c++20 -O1 -Wall -Wextra -Werror -shared -fPIC -isystem $(TORCH)/include $(filter %.cpp,$^) -o $@ \
		-L$(TORCH)/lib -ltorch_cpu -lc10 -Wl,-rpath,$(TORCH)/lib

# Loading libtorch takes half a second, so the end-to-end tests run a copy of the light build wherever they can.
light-copy: light
	mkdir -p "$(TARGET)/light"
	cp --remove-destination "$(TARGET)/quick/spar" "$(TARGET)/light"
	ln -sf spar "$(TARGET)/light/spar-server"
	ln -sf spar "$(TARGET)/light/spar-optimizer"

# Both builds write target/quick/spar, so the light one is tested before the full one is made.
test: light-copy
	cargo test $(LIGHT) --test light
	$(MAKE) --no-print-directory quick stand-in
	SPAR_TEST_LIGHT="$(abspath $(TARGET)/light)" cargo test $(QUICK)

# SPAR_TEST_PYTHON must name a Python that has onnx and onnxruntime.
test-onnx: quick
	cargo test $(QUICK) --test onnx -- --ignored

# Tests among other programs, which .ci/run installs. Those marked as slow are left to test-slow.
test-system: quick
	SPAR_BIN=$(abspath $(or $(SPAR_BIN),$(TARGET)/quick)) $(PYTHON) -m pytest tests --ignore tests/package -m "not slow" --durations 10

test-python: WHEEL_PROFILE = quick
test-python: libtorch package
	$(PACKAGE_TESTS) -m "not slow" --durations 10

# Tests that take minutes, and need the machine to themselves. The system tests among them need root and Docker.
test-slow: build stand-in gpu-kit package
	cargo test $(RELEASE) --test spar -- --ignored --test-threads 1 --nocapture
	cargo build $(RELEASE) --examples
	$(PYTHON) -m pytest tests --ignore tests/package -m slow
	$(PACKAGE_TESTS) -m slow

# Writes the generated references, and adds new names to the list of promises.
bless: quick
	SPAR_BLESS=1 cargo test $(QUICK) --test spar -- reference:: interface:: released::

lint: libtorch
	cargo fmt --all --check
	cargo clippy --profile quick --workspace --locked $(if $(NCCL),--features spar/nccl) --all-targets -- -D warnings
	cargo package --workspace --exclude hex-game --exclude chance-games --exclude spar-python --locked --allow-dirty --no-verify --no-metadata --quiet
	shellcheck scripts/* .ci/run docker/assemble docker/healthcheck docker/offline-bases docs/examples/*.sh
	ruff check .
	ruff format --check .
	mypy --ignore-missing-imports --disallow-untyped-defs python/sparzero benches
	MYPYPATH=python mypy --ignore-missing-imports --disallow-untyped-defs examples/python
	NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 server/dashboard/js/*.js
	tsc -p server/dashboard

# The portable kernels, the rules and the search. This needs Rust's standard library for that target.
check-aarch64:
	cargo check --locked --target aarch64-unknown-linux-gnu --package spar-model --package spar-search

libtorch:
	@scripts/fetch-libtorch --link .libtorch
