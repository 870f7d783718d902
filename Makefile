# Everything is built in the release profile, so that libtorch's bindings are compiled only once.
CARGO_FLAGS = --release --workspace --locked $(if $(NCCL),--features spar/nccl)
PYTHON = python3

.PHONY: build train test test-system lint libtorch

build: libtorch
	cargo build $(CARGO_FLAGS)

train: build
	@exec "$${CARGO_TARGET_DIR:-target}/release/spar" train $(ARGS)

test: build
	cargo test $(CARGO_FLAGS)

# These need root, Docker and the other programs that .ci/run installs.
test-system: build
	$(PYTHON) -m pytest tests

lint: libtorch
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	shellcheck scripts/* .ci/run docker/assemble docker/healthcheck docker/offline-bases docs/examples/*.sh
	ruff check .
	ruff format --check .
	mypy --ignore-missing-imports --disallow-untyped-defs benches examples/python
	NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 server/dashboard/js/*.js
	tsc -p server/dashboard

libtorch:
	@scripts/fetch-libtorch
