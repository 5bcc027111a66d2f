name: Release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]
# Only the last job may write or sign, and it compiles nothing.
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: 1.95.0
  REGISTRY: ${{ vars.REGISTRY }}
defaults:
  run:
    # Naming the shell turns on pipefail.
    shell: bash
jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version of the crates and the chart
        run: |
          set -x
          : "${REGISTRY:?set the repository variable REGISTRY}"
          grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -Fx "version: ${GITHUB_REF_NAME#v}" deploy/chart/Chart.yaml
          grep -Fx "appVersion: ${GITHUB_REF_NAME#v}" deploy/chart/Chart.yaml

  linux:
    needs: version
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build the image, and take the plugin from its binaries
        run: |
          make image BUILDER=docker IMAGE="multicluster-mesh:$ARCH"
          docker run --rm "multicluster-mesh:$ARCH" /kubectl-mesh --help
          docker save --output "image-$ARCH.tar" "multicluster-mesh:$ARCH"
          tar -czf "kubectl-mesh-linux-$ARCH.tar.gz" -C target/context kubectl-mesh LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.arch }}
          path: image-*.tar
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: plugin-linux-${{ matrix.arch }}
          path: kubectl-mesh-*.tar.gz
          if-no-files-found: error

  macos:
    needs: version
    strategy:
      matrix:
        include:
          - {arch: amd64, target: x86_64-apple-darwin}
          - {arch: arm64, target: aarch64-apple-darwin}
    runs-on: macos-15
    timeout-minutes: 60
    env:
      ARCH: ${{ matrix.arch }}
      TRIPLE: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TRIPLE"
      - name: Build the plugin
        run: |
          cargo build --package kubectl-mesh --profile image --locked --target "$TRIPLE"
          cp "target/$TRIPLE/image/kubectl-mesh" "$RUNNER_TEMP"
          cp LICENSE "$RUNNER_TEMP"
          tar -czf "kubectl-mesh-darwin-$ARCH.tar.gz" -C "$RUNNER_TEMP" kubectl-mesh LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: plugin-darwin-${{ matrix.arch }}
          path: kubectl-mesh-*.tar.gz
          if-no-files-found: error

  publish:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write # For the release and its files.
      packages: write # For the image and the chart.
      id-token: write # For the keyless signatures.
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: image-*
          path: images
          merge-multiple: true
      - uses: actions/download-artifact@v4
        with:
          pattern: plugin-*
          path: dist
          merge-multiple: true
      - uses: azure/setup-helm@v4
      - uses: sigstore/cosign-installer@v3
      # The binaries are stripped, so only the lock file can say what is in them.
      - uses: anchore/sbom-action@v0
        with:
          file: Cargo.lock
          format: spdx-json
          output-file: dist/sbom.spdx.json
          upload-artifact: false
          upload-release-assets: false
      - name: Log in to the repository's registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          # An image's name must be in lower case.
          echo "IMAGE=$REGISTRY/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - name: Push and sign the image
        run: |
          for arch in amd64 arm64; do
            docker load --input "images/image-$arch.tar"
            docker tag "multicluster-mesh:$arch" "$IMAGE:$VERSION-$arch"
            docker push "$IMAGE:$VERSION-$arch"
          done
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
          digest=$(docker buildx imagetools inspect "$IMAGE:$VERSION" --format '{{json .Manifest}}' | jq -er .digest)
          cosign sign --yes --recursive "$IMAGE@$digest"
          cosign attest --yes --type spdxjson --predicate dist/sbom.spdx.json "$IMAGE@$digest"
          echo "$IMAGE@$digest" >dist/image.txt
      - name: Push and sign the chart
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' deploy/chart/values.yaml
          FILES="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME" \
            yq --inplace '.prometheusRule.repositoryURL = strenv(FILES)' deploy/chart/values.yaml
          cp LICENSE deploy/chart
          helm package deploy/chart --destination dist
          helm push "dist/multicluster-mesh-$VERSION.tgz" "oci://$IMAGE/charts" 2>&1 | tee pushed.txt
          digest=$(awk '$1 == "Digest:" {print $2}' pushed.txt)
          cosign sign --yes "$IMAGE/charts/multicluster-mesh@$digest"
      - name: Sign the files and make the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          sha256sum -- * >../SHA256SUMS
          mv ../SHA256SUMS .
          cosign sign-blob --yes --bundle SHA256SUMS.bundle SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --prerelease="$PRERELEASE" \
            --notes "See CHANGELOG.md for the changes, and docs/releasing.md to verify these files." ./*
