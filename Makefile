# Every recipe runs with the settings of scripts/env.sh.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
export BASH_ENV := $(CURDIR)/scripts/env.sh

# With PROFILE=dev, dist/ and the cluster tests get the binaries that `make test` has built.
PROFILE := release

.PHONY: run test lint build examples rootfs image e2e setup setup-tests debug
.NOTPARALLEL:

run: debug ## Run the example job
	cd examples && "$$CARGO_TARGET_DIR/debug/weir" run revenue.sql

test: setup-tests debug ## Run every test that needs no cluster
	cargo test --locked --workspace
	cargo build --locked --workspace --examples
	WEIR="$$CARGO_TARGET_DIR/debug/weir" pytest --numprocesses 3 --dist loadfile e2e/local

lint: setup-tests ## Check formatting, lints and types
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	scripts/lint

build: setup ## Put the release binaries in dist/
	cargo build --locked --workspace --profile $(PROFILE)
	install -D -t dist "$$CARGO_TARGET_DIR"/$(PROFILE:dev=debug)/{weir,weir-operator}

examples: setup ## Put the Rust programs that the benchmark and the cluster tests run in dist/examples/
	cargo build --locked --workspace --profile $(PROFILE) --examples
	install -D -t dist/examples "$$CARGO_TARGET_DIR"/$(PROFILE:dev=debug)/examples/{sessions,unique_visitors}

rootfs: build ## Put the image's files in dist/rootfs/
	scripts/rootfs

image: rootfs ## Pack dist/rootfs as an OCI archive
	scripts/image

e2e: setup-tests rootfs examples ## Run the cluster tests
	scripts/e2e

debug: setup
	cargo build --locked --workspace

setup:
	scripts/setup build

setup-tests:
	scripts/setup build tests
