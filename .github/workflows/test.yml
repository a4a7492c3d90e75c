name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: rust:1.100-bookworm
      # One test mounts a noexec folder, and others wait for killed processes to be reaped.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      # CI=true would demand providers' published vectors, whose licences keep them out of the repository.
      - run: env -u CI tests/run
