# NOT RUN YET: this workflow has only been checked with actionlint.
#
# Every push and pull request is tested on each system. A tag such as v0.1.0 also publishes the
# archives and the container image.
name: CI

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      image: rust:1-bookworm
      # The tests make namespaces, trace processes and have the kernel write cores.
      options: --privileged --init --ulimit core=-1
    env:
      TENURE_CORPUS: ${{ github.workspace }}/target/corpus
    steps:
      - uses: actions/checkout@v4
      # The public dumps and logs keep their own licences, so they have a repository of their own.
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.CORPUS_REPOSITORY }}
          path: target/corpus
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
      - name: Lint and test
        run: |
          git config --global --add safe.directory "$PWD"
          echo core > /proc/sys/kernel/core_pattern
          TENURE_CORPUS=$PWD/target/corpus .ci/run
      - name: Examine a JVM without a C library
        run: cargo xtask platforms static

  aarch64-linux:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 120
    container:
      image: rust:1-bookworm
      options: --privileged --init --ulimit core=-1
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Test on running JVMs
        env:
          CI: "true"
        run: |
          echo core > /proc/sys/kernel/core_pattern
          apt-get update -qq
          apt-get install -qq --no-install-recommends gdb time
          cargo test --workspace --locked --no-fail-fast --test hotspot --test account --test profile --test join

  # The tests need Linux to make their inputs, so these read the files that each release left in the repository.
  files:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --locked --package tenure --test release

  archives:
    if: startsWith(github.ref, 'refs/tags/v') || github.event_name == 'workflow_dispatch'
    strategy:
      matrix:
        target:
          - x86_64-unknown-linux-gnu
          - aarch64-unknown-linux-gnu
          - x86_64-unknown-linux-musl
          - aarch64-unknown-linux-musl
          - x86_64-apple-darwin
          - aarch64-apple-darwin
          - x86_64-pc-windows-gnu
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: rust:1-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Build the archive
        run: |
          git config --global --add safe.directory "$PWD"
          archive=$(cargo xtask dist --target ${{ matrix.target }})
          echo "TENURE_ARCHIVE=$archive" >> "$GITHUB_ENV"
      - name: Install it, and install with cargo
        if: matrix.target == 'x86_64-unknown-linux-gnu'
        run: cargo xtask soak install_
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/dist/*.tar.gz*
          if-no-files-found: error

  publish:
    if: startsWith(github.ref, 'refs/tags/v') && github.event_name == 'push'
    needs: [linux, aarch64-linux, files, archives]
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Publish the archives of the tag's version
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          name="tenure-${GITHUB_REF_NAME#v}"
          sha256sum --check "$name"-*.sha256
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "$name"-*
          for pair in amd64:x86_64 arm64:aarch64; do
            mkdir "${pair%:*}"
            tar -xzf "$name-${pair#*:}-linux.tar.gz" --strip-components=1 -C "${pair%:*}"
          done
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v6
        with:
          context: dist
          file: .github/Dockerfile
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}
          push: true
