# A tag such as v1.2.3 publishes. Started by hand on a branch, it only builds and tests.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  linux:
    runs-on: ubuntu-24.04
    container: rust:1.100-bookworm
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - if: github.ref_type == 'tag'
        run: scripts/check-version "$GITHUB_REF_NAME"
      - run: env -u CI tests/release
      - uses: actions/upload-artifact@v6
        with:
          name: built-linux
          path: |
            dist/native
            dist/python
          if-no-files-found: error

  others:
    strategy: &others
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: rustup toolchain install --profile minimal 1.100 && rustup default 1.100
      - run: scripts/on-target "$TARGET" scripts/package --target "$TARGET" native python
      - uses: actions/upload-artifact@v6
        with:
          name: built-${{ matrix.target }}
          path: |
            dist/native
            dist/python/*.whl
          if-no-files-found: error

  assemble:
    needs: [linux, others]
    runs-on: ubuntu-24.04
    container: rust:1.100-bookworm
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v7
        with:
          pattern: built-*
          merge-multiple: true
          path: dist
      - run: scripts/package --assemble node jvm php go cli
      - run: tests/release wheel npm gradle composer go
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: |
            dist
            !dist/native
            !dist/jvm-*
          if-no-files-found: error

  try:
    needs: assemble
    strategy: *others
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - uses: actions/setup-node@v6
        with:
          node-version: 26
          package-manager-cache: false
      - &download
        uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist
      - run: scripts/on-target "$TARGET" tests/release wheel npm

  pypi:
    if: github.ref_type == 'tag'
    needs: [test, try]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - *download
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: dist/python

  npm:
    if: github.ref_type == 'tag'
    needs: [test, try]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 26
          registry-url: https://registry.npmjs.org
          package-manager-cache: false
      - *download
      - run: scripts/publish npm

  crates:
    if: github.ref_type == 'tag'
    needs: [test, try]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install --profile minimal 1.100 && rustup default 1.100
      - id: auth
        uses: rust-lang/crates-io-auth-action@v1
      - run: scripts/publish crates
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.auth.outputs.token }}

  github:
    if: github.ref_type == 'tag'
    needs: [test, try]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - *download
      - run: scripts/publish github
        env:
          GH_TOKEN: ${{ github.token }}
