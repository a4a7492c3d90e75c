name: Set up
description: Adds to Rust's Debian image the tools that the scripts do not install themselves
runs:
  using: composite
  steps:
    - uses: actions/setup-node@v6
      with:
        node-version: 26
        package-manager-cache: false
    - uses: actions/setup-go@v6
      with:
        go-version: "1.27"
        cache: false
    - uses: actions/setup-java@v5
      with:
        distribution: temurin
        java-version: 25
    - uses: actions/setup-python@v6
      with:
        python-version: "3.15"
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - shell: bash
      run: |
        git config --global --add safe.directory '*'
        rustup component add clippy rustfmt
    # The C tests are C23, which the image's GCC 12 does not know. This one uses the image's own glibc.
    - shell: bash
      run: |
        micromamba create -q -y -p /opt/gcc --override-channels -c conda-forge gcc_impl_linux-64=16
        cat >/usr/local/bin/gcc <<'WRAPPER'
        #!/bin/sh
        exec /opt/gcc/bin/x86_64-conda-linux-gnu-gcc --sysroot=/ \
          -B/usr/lib/x86_64-linux-gnu -idirafter /usr/include/x86_64-linux-gnu "$@"
        WRAPPER
        chmod +x /usr/local/bin/gcc
