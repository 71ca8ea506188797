# A tag such as v0.1.0 publishes the images, the chart and install.yaml.
# It needs the variable REGISTRY, as HOST/OWNER, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  REGISTRY: ${{ vars.REGISTRY }}
  REGISTRY_USER: ${{ secrets.REGISTRY_USER }}

jobs:
  image:
    strategy:
      matrix:
        program: [narthex, narthex-aws]
        arch: [amd64, arm64]
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      PROGRAM: ${{ matrix.program }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the image, and see that it is of this version
        run: |
          docker build --target "$PROGRAM" --tag narthex .
          test "$(docker run --rm --cap-drop ALL --cap-add NET_BIND_SERVICE narthex --version)" = "$PROGRAM ${GITHUB_REF_NAME#v}"
      - name: Push it
        env:
          ARCH: ${{ matrix.arch }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login --username "$REGISTRY_USER" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          docker tag narthex "$REGISTRY/$PROGRAM:${GITHUB_REF_NAME#v}-$ARCH"
          docker push "$REGISTRY/$PROGRAM:${GITHUB_REF_NAME#v}-$ARCH"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - name: Join the images under one tag
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login --username "$REGISTRY_USER" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          for image in "$REGISTRY"/{narthex,narthex-aws}:"${GITHUB_REF_NAME#v}"; do
            docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          done
      - name: Release the chart and the plain manifest
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          yq --inplace '.controller.image.registry = strenv(REGISTRY)' deploy/chart/values.yaml
          helm package deploy/chart
          scripts/render-install >install.yaml
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes install.yaml narthex-*.tgz
