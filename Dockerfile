# `make image` builds the static binaries first, and gives their folder as the context.
FROM scratch
LABEL org.opencontainers.image.title="Multicluster Mesh" org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE msa-controller rbac-controller secret-controller manifestwork-controller link-agent publisher kubectl-mesh /
USER 65532:65532
