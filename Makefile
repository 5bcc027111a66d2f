IMAGE ?= multicluster-mesh:0.1.0
TARGET := $(or $(CARGO_TARGET_DIR),target)
# Polling makes many errors, and a backtrace for each is slow.
export RUST_LIB_BACKTRACE = 0

.PHONY: demo sandbox test chaos generate build

demo: build
	$(TARGET)/debug/demo

sandbox: build
	$(TARGET)/debug/demo --stay $(ARGS)

test: build
	cargo test --workspace --locked

chaos: build
	MESH_CHAOS_ROUNDS=25 MESH_CHAOS_SEED=$${MESH_CHAOS_SEED:-$$(date +%s)} cargo test --workspace chaos

# The CRD first, since the chart holds it.
generate:
	MESH_GENERATE=1 cargo test --workspace --lib the_crd_in_the_chart_is_current
	MESH_GENERATE=1 cargo test --workspace --test e2e kustomize_is_current

# With the tests' features, so that every target here shares one build of the dependencies.
build:
	cargo build --workspace --all-targets --locked
