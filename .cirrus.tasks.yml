# The tasks for Cirrus CI.  See .cirrus.yml for the machines that they run on.

task:
  name: Linux - Debian Bookworm - Meson
  timeout_in: 90m

  env:
    CCACHE_DIR: /tmp/ccache

  <<: *linux_task_template

  ccache_cache:
    folder: ${CCACHE_DIR}

  test_script: bash .ci/run

  on_failure:
    testrun_artifacts:
      paths:
        - ".work/build-test/meson-logs/*.txt"
        - ".work/build-test/subprojects/postgresql/testrun/**/*.log"
        - ".work/build-test/subprojects/postgresql/testrun/**/*.diffs"
        - ".work/build-test/subprojects/postgresql/testrun/**/regress_log_*"
      type: text/plain
