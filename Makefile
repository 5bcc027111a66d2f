IMAGE ?= multicluster-mesh:0.3.0
BUILDER ?= $(shell for it in docker podman buildah; do $$it info >/dev/null 2>&1 && echo $$it && break; done)

TARGET := $(or $(CARGO_TARGET_DIR),target)
TRIPLE = $(shell rustc --print host-tuple)
FOR_IMAGE = $(TARGET)/$(TRIPLE)/image
# For an image without a base. Naming the target keeps this flag off the build scripts.
STATIC := RUSTFLAGS='-C target-feature=+crt-static'
BINARIES := msa-controller rbac-controller secret-controller manifestwork-controller link-agent publisher kubectl-mesh

# Polling makes many errors, and a backtrace for each is slow.
export RUST_LIB_BACKTRACE = 0

# A sandbox spends much of its time waiting, so two cores can carry four.
export RUST_TEST_THREADS ?= $(shell echo $$(($$(nproc) + 2)))

.PHONY: demo sandbox test test-crds test-istio test-fleet chaos bench generate image check-image check-package build image-binaries

demo: build
	$(TARGET)/debug/demo

sandbox: build
	$(TARGET)/debug/demo --stay $(ARGS)

test: build
	cargo test --workspace --locked

# The tests in which another project's schema decides what is stored.
test-crds: build
	$(if $(MESH_CRDS),,$(error set MESH_CRDS to a folder with the real CRDs))
	MESH_CRDS=$(MESH_CRDS) cargo test --workspace --locked --test e2e -- control_plane examples:: old_hub::

test-istio: build
	$(if $(ISTIO),,$(error set ISTIO to a folder with pilot-discovery and crd-all.gen.yaml))
	$(TARGET)/debug/test-istio $(ISTIO)

# On real nodes a step can take ten minutes.
test-fleet: build
	$(if $(and $(HUB),$(CLUSTERS)),,$(error set HUB to a kubeconfig context, CLUSTERS to two more, and IMAGE to one that all can pull))
	MESH_TEST_TIMEOUT=$${MESH_TEST_TIMEOUT:-900} $(TARGET)/debug/test-fleet --hub=$(HUB) --clusters $(CLUSTERS) --image=$(IMAGE) $(ARGS)

chaos: build
	MESH_CHAOS_ROUNDS=25 MESH_CHAOS_SEED=$${MESH_CHAOS_SEED:-$$(date +%s)} cargo test --workspace -- chaos soak

# With the binaries that the image has.
bench: image-binaries build
	MESH_BINARIES=$(abspath $(FOR_IMAGE)) $(TARGET)/debug/bench $(ARGS)

# The chart's own generated files come first.
generate:
	MESH_GENERATE=1 cargo test --workspace --lib in_the_chart_is_current
	MESH_GENERATE=1 cargo test --workspace --test e2e kustomize_is_current

image:
	$(if $(BUILDER),,$(error install docker, podman or buildah))
	$(if $(findstring linux,$(TRIPLE)),,$(error the image needs Linux binaries: build it on Linux))
	$(MAKE) image-binaries
	rm -rf $(TARGET)/context && mkdir $(TARGET)/context
	cp LICENSE $(addprefix $(FOR_IMAGE)/,$(BINARIES)) $(TARGET)/context
	$(BUILDER) build --file Dockerfile --tag $(IMAGE) $(TARGET)/context

# The demo, with each binary run from the image and configured as in a pod.
check-image: BUILDER = buildah
check-image: image build
	test $$(du -sk $(TARGET)/context | cut -f1) -lt 70000
	container=$$(buildah from --pull-never $(IMAGE)) && trap 'buildah rm $$container' EXIT && \
	MESH_CONTAINER=$$container $(TARGET)/debug/demo

# The demo, with the packaged chart and the binaries that `cargo install` makes of the last commit.
# Each binary is installed by itself, so they share a build folder and are not optimized.
# The plain demo comes first, since it fetches helm.
check-package: demo
	folder=$$(mktemp -d) && trap 'rm -rf $$folder' EXIT && cd $$folder && \
	cargo install --locked --debug --target-dir build --root . --git file://$(CURDIR) $(BINARIES) && \
	PATH=$$KUBEBUILDER_ASSETS:$(CURDIR)/.cache/kubernetes/bin:$$PATH helm package $(CURDIR)/deploy/chart && \
	MESH_BINARIES=$$folder/bin MESH_CHART=$$(echo $$folder/*.tgz) $(abspath $(TARGET))/debug/demo

# With the tests' features, so that the demo and the tests share one build of the dependencies.
build:
	cargo build --workspace --all-targets --locked

image-binaries:
	@getconf GNU_LIBC_VERSION | awk '{ split($$2, v, "."); exit v[1] * 100 + v[2] < 234 }' || \
	{ echo "a static binary resolves names only with glibc 2.34 or later; build on a newer system" >&2; exit 1; }
	$(STATIC) cargo build --workspace --exclude mesh-e2e --profile image --locked --target $(TRIPLE)
