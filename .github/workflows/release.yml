# A tag such as v0.1.0 tests the commit, builds and tests the archive, and publishes it.
# Started by hand, the workflow does all but publish.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: rust:1-bookworm
      # The tests make namespaces and trace processes.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      # The corpus of public dumps is not in the repository, and the runner keeps no kernel cores.
      - name: Lint and test
        run: |
          git config --global --add safe.directory "$PWD"
          .ci/run --allow-skips
      - name: Build the archive
        run: |
          archive=$(cargo xtask dist)
          echo "TENURE_ARCHIVE=$archive" >> "$GITHUB_ENV"
      - name: Install it, and install with cargo
        run: cargo xtask soak install_
      - uses: actions/upload-artifact@v4
        with:
          name: archive
          path: target/dist/*.tar.gz*
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: archive
      - name: Publish the archive of the tag's version
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          archive="tenure-${GITHUB_REF_NAME#v}-x86_64-linux.tar.gz"
          sha256sum --check "$archive.sha256"
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "$archive" "$archive.sha256"
