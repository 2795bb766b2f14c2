name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: The tag is the version of the crates and the charts
        id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          for chart in deploy/charts/*/Chart.yaml; do
            grep -Fx "version: $version" "$chart"
            grep -Fx "appVersion: \"$version\"" "$chart"
          done
          printf 'version=%s\nimage=%s\n' "$version" "ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  ci:
    needs: version
    uses: ./.github/workflows/ci.yaml

  build:
    needs: [version, ci]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.version }}-${{ matrix.arch }}
      ARCHIVE: berth-${{ needs.version.outputs.version }}-linux-${{ matrix.arch }}.tar.gz
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The Containerfile builds with --no-default-features, and the archive has the image's own programs.
      - name: Build the programs and the image
        run: |
          docker build --file deploy/Containerfile --target build --tag berth-build .
          docker build --file deploy/Containerfile --tag "$IMAGE" .
          docker run --rm "$IMAGE" berth --version
          docker run --rm --volume "$PWD:/checkout:ro" berth-build tar -cz -C /checkout LICENSE -C /src/target/release \
            berth kubectl-berth berth-controller berth-syncer >"$ARCHIVE"
      - uses: actions/upload-artifact@v4
        with:
          name: programs-${{ matrix.arch }}
          path: ${{ env.ARCHIVE }}
          if-no-files-found: error
      - name: Push the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$IMAGE"

  publish:
    needs: [version, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: programs-*
          path: dist
          merge-multiple: true
      - name: Package the charts
        run: |
          helm package deploy/charts/* --destination dist
          cd dist
          sha256sum -- *.tar.gz *.tgz >SHA256SUMS
      - name: Publish one image for both architectures, and the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE" "$IMAGE-amd64" "$IMAGE-arm64"
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag \
            --notes "The image is $IMAGE. Read CHANGELOG.md before you upgrade."
