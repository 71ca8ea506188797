# A tag such as v0.1.0 publishes and signs what scripts/release makes, and builds nothing else.
# It needs the variable REGISTRY, as HOST/OWNER, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  build:
    strategy:
      matrix:
        # The programs need a C library that is no older than the builder's.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install -y cmake libcap2-bin libclang-dev nginx wrk nghttp2-client
      - run: scripts/release
      - name: See that it is of this version
        run: test "$(target/dist/narthex --version)" = "narthex ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/artifacts

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      # Signatures are made with this workflow's identity, and no key.
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: built
      - uses: sigstore/cosign-installer@v3
      - name: Gather the files
        # The chart and install.yaml come from both builders, and must fit both lists of checksums.
        run: |
          mkdir artifacts
          for folder in built/*; do cp "$folder"/* artifacts; done
          cd artifacts && sha256sum --check SHA256SUMS-*
      - name: Push and sign the images and the chart
        working-directory: artifacts
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          docker login --username "$REGISTRY_USER" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          for program in narthex narthex-aws; do
            image=$REGISTRY/$program:$version
            for arch in amd64 arm64; do
              skopeo copy --preserve-digests "oci-archive:$program-$version-$arch.oci.tar" "docker://$image-$arch"
            done
            docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
            digest=$(skopeo inspect --raw "docker://$image" | sha256sum | cut -d' ' -f1)
            cosign sign --yes --recursive "$REGISTRY/$program@sha256:$digest"
          done
          digest=$(helm push "narthex-$version.tgz" "oci://$REGISTRY/charts" 2>&1 | sed -n 's/^Digest: //p')
          cosign sign --yes "$REGISTRY/charts/narthex@$digest"
      - name: Sign the checksums, and release the files
        working-directory: artifacts
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          for sums in SHA256SUMS-*; do cosign sign-blob --yes --bundle "$sums.sigstore.json" "$sums"; done
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
