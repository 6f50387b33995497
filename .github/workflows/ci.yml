name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    name: Linux - Debian Bookworm - Meson
    runs-on: ubuntu-24.04
    container: debian:bookworm
    timeout-minutes: 90
    env:
      CCACHE_DIR: /tmp/ccache
    steps:
      - uses: actions/checkout@v7
      - uses: actions/cache@v6
        with:
          path: /tmp/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: bash .ci/run
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: testrun
          include-hidden-files: true
          path: |
            .work/build-test/meson-logs/*.txt
            .work/build-test/subprojects/postgresql/testrun/**/*.log
            .work/build-test/subprojects/postgresql/testrun/**/*.diffs
            .work/build-test/subprojects/postgresql/testrun/**/regress_log_*
