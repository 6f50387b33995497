# A collector for sql_exporter.  Its database needs the extension pg_io_workers, and its
# role pg_monitor.
collector_name: pg_io

metrics:
  - metric_name: pg_io_worker_pool_running_workers
    type: gauge
    help: Worker processes
    values: [running_workers]
    query_ref: pool
  - metric_name: pg_io_worker_pool_active_workers
    type: gauge
    help: Workers that are not parked
    values: [active_workers]
    query_ref: pool
  - metric_name: pg_io_worker_pool_target_workers
    type: gauge
    help: Workers that the policy wants active
    values: [target_workers]
    query_ref: pool
  - metric_name: pg_io_worker_pool_min_workers
    type: gauge
    help: Lower bound in force
    values: [min_workers]
    query_ref: pool
  - metric_name: pg_io_worker_pool_max_workers
    type: gauge
    help: Upper bound in force
    values: [max_workers]
    query_ref: pool
  - metric_name: pg_io_worker_pool_queue_depth
    type: gauge
    help: Reads waiting for a worker
    values: [queue_depth]
    query_ref: pool
  - metric_name: pg_io_worker_pool_starts_total
    type: counter
    help: Workers started
    values: [starts]
    query_ref: pool
  - metric_name: pg_io_worker_pool_exits_total
    type: counter
    help: Workers that have exited
    values: [exits]
    query_ref: pool
  - metric_name: pg_io_worker_pool_failed_launches_total
    type: counter
    help: Failed attempts to start a worker
    values: [failed_launches]
    query_ref: pool
  - metric_name: pg_io_worker_reason_info
    type: gauge
    help: Why the pool has its size
    key_labels: [reason]
    values: [one]
    query_ref: pool
  - metric_name: pg_io_worker_route_reads_total
    type: counter
    help: Reads by who performed them
    key_labels: [route]
    values: [reads]
    query_ref: routes
  - metric_name: pg_io_worker_route_bytes_total
    type: counter
    help: Their size
    key_labels: [route]
    values: [bytes]
    query_ref: routes
  - metric_name: pg_io_worker_route_seconds_total
    type: counter
    help: Time spent on them; cached reads are not timed
    key_labels: [route]
    values: [seconds]
    query_ref: routes
  - metric_name: pg_io_device_reason_info
    type: gauge
    help: Why scans have their depth
    key_labels: [device, reason]
    values: [one]
    query_ref: devices
  - metric_name: pg_io_device_depth_allowed
    type: gauge
    help: Reads that scans may have in flight
    key_labels: [device]
    values: [depth_allowed]
    query_ref: devices
  - metric_name: pg_io_device_depth_used
    type: gauge
    help: Reads that they have in flight
    key_labels: [device]
    values: [depth_used]
    query_ref: devices
  - metric_name: pg_io_device_latency_seconds
    type: gauge
    help: Time that a read takes; 0 while idle
    key_labels: [device]
    values: [latency]
    query_ref: devices
  - metric_name: pg_io_lookahead_blocks_total
    type: counter
    help: Blocks read ahead of need
    values: [blocks]
    query_ref: lookahead
  - metric_name: pg_io_lookahead_unused_blocks_total
    type: counter
    help: Those that were never used
    values: [unused_blocks]
    query_ref: lookahead
  - metric_name: pg_io_lookahead_waits_total
    type: counter
    help: Waits for storage that remain
    values: [waits]
    query_ref: lookahead
  - metric_name: pg_io_lookahead_wait_seconds_total
    type: counter
    help: Time spent in those
    values: [seconds]
    query_ref: lookahead

queries:
  - query_name: pool
    query: |
      SELECT running_workers, active_workers, target_workers, min_workers, max_workers, queue_depth,
             starts, exits, failed_launches, reason, 1 AS one
      FROM pg_io_worker_pool
  - query_name: routes
    query: |
      SELECT r.* FROM pg_io_worker_stats, LATERAL (VALUES
        ('worker', worker_reads, worker_bytes::float8, service_time / 1000),
        ('overflow', overflow_reads, overflow_bytes, overflow_time / 1000),
        ('sync', sync_reads, sync_bytes, sync_time / 1000),
        ('cached', cached_reads, cached_bytes, 0),
        ('hinted', hinted_reads, hinted_bytes, hinted_time / 1000)) r (route, reads, bytes, seconds)
  - query_name: devices
    query: |
      SELECT device::text, reason, 1 AS one, depth_allowed, depth_used,
             coalesce(latency, point_read_latency, 0) / 1000 AS latency
      FROM pg_io_devices
  - query_name: lookahead
    query: |
      SELECT blocks, unused_blocks, waits, wait_time / 1000 AS seconds FROM pg_io_lookahead
