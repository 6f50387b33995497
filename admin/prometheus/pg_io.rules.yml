# Alerts on the metrics of pg_io.collector.yml.
groups:
  - name: pg_io
    rules:
      - alert: PgIoStalled
        expr: pg_io_worker_reason_info{reason="stalled"}
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Reads are queued and none completes. Check the storage.}
      - alert: PgIoCannotStartWorkers
        expr: increase(pg_io_worker_pool_failed_launches_total[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Workers fail to start. Check the limits on processes and memory.}
      - alert: PgIoDeviceFull
        expr: >
          sum without (reason) (
            pg_io_device_reason_info{reason=~"device saturated|yielding to point reads"})
        for: 30m
        labels: {severity: info}
        annotations: {summary: Storage is the bottleneck. Read less or cache more.}
      - alert: PgIoLookaheadWasted
        expr: >
          rate(pg_io_lookahead_unused_blocks_total[10m]) > rate(pg_io_lookahead_blocks_total[10m]) / 4
          and rate(pg_io_lookahead_blocks_total[10m]) > 100
        for: 30m
        labels: {severity: info}
        annotations: {summary: Over a quarter of what is read ahead goes unused.}
