# Queries for postgres_exporter; see monitoring.md.  Times are in seconds.

pg_io_worker_pool:
  master: true
  query: >
    SELECT running_workers, active_workers, target_workers, min_workers, max_workers,
           queue_depth, starts AS starts_total, exits AS exits_total,
           failed_launches AS failed_launches_total
    FROM pg_io_worker_pool
  metrics:
    - running_workers: {usage: GAUGE, description: Worker processes}
    - active_workers: {usage: GAUGE, description: Workers that are not parked}
    - target_workers: {usage: GAUGE, description: Workers that the policy wants active}
    - min_workers: {usage: GAUGE, description: Lower bound in force}
    - max_workers: {usage: GAUGE, description: Upper bound in force}
    - queue_depth: {usage: GAUGE, description: Reads waiting for a worker}
    - starts_total: {usage: COUNTER, description: Workers started}
    - exits_total: {usage: COUNTER, description: Workers that have exited}
    - failed_launches_total: {usage: COUNTER, description: Failed attempts to start a worker}

pg_io_worker_reason:
  master: true
  query: SELECT reason, 1 AS info FROM pg_io_worker_pool
  metrics:
    - reason: {usage: LABEL, description: Why the pool has its size}
    - info: {usage: GAUGE, description: Always 1}

pg_io_worker_route:
  master: true
  query: >
    SELECT r.* FROM pg_io_worker_stats, LATERAL (VALUES
      ('worker', worker_reads, worker_bytes::float8),
      ('overflow', overflow_reads, overflow_bytes),
      ('sync', sync_reads, sync_bytes),
      ('cached', cached_reads, cached_bytes),
      ('hinted', hinted_reads, hinted_bytes)) r (route, reads_total, bytes_total)
  metrics:
    - route: {usage: LABEL, description: Who performed the reads}
    - reads_total: {usage: COUNTER, description: Reads}
    - bytes_total: {usage: COUNTER, description: Bytes read}

pg_io_worker:
  master: true
  query: >
    SELECT probe_misses AS probe_misses_total, probe_refusals AS probe_refusals_total,
           useful_wakeups AS useful_wakeups_total, wasted_wakeups AS wasted_wakeups_total,
           queue_time / 1000 AS queue_seconds_total, service_time / 1000 AS service_seconds_total,
           cpu_wait_time / 1000 AS cpu_wait_seconds_total, sync_time / 1000 AS sync_seconds_total,
           hinted_time / 1000 AS hinted_seconds_total
    FROM pg_io_worker_stats
  metrics:
    - probe_misses_total: {usage: COUNTER, description: Probes that did not complete a read}
    - probe_refusals_total: {usage: COUNTER, description: Probes that the system refused}
    - useful_wakeups_total: {usage: COUNTER, description: Wakeups that found a read}
    - wasted_wakeups_total: {usage: COUNTER, description: Wakeups that found none}
    - queue_seconds_total: {usage: COUNTER, description: Time that reads waited for a worker}
    - service_seconds_total: {usage: COUNTER, description: Time that workers spent on reads}
    - cpu_wait_seconds_total: {usage: COUNTER, description: Time that workers waited for a CPU}
    - sync_seconds_total: {usage: COUNTER, description: Time spent in synchronous reads}
    - hinted_seconds_total: {usage: COUNTER, description: Time spent giving hints and finishing hinted reads}

pg_io_worker_tablespace:
  master: true
  query: >
    SELECT coalesce(spcname, '') AS tablespace, reads_in_flight,
           coalesce(depth_limit, 0) AS depth_limit, timed_reads AS timed_reads_total,
           read_time / 1000 AS read_seconds_total
    FROM pg_io_worker_tablespaces
  metrics:
    - tablespace: {usage: LABEL, description: Its name}
    - reads_in_flight: {usage: GAUGE, description: Reads queued or being performed}
    - depth_limit: {usage: GAUGE, description: Limit on the scans' reads at the device or 0}
    - timed_reads_total: {usage: COUNTER, description: Reads timed from start to end}
    - read_seconds_total: {usage: COUNTER, description: Time spent in those}
