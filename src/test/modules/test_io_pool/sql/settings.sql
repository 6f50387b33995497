SELECT name, boot_val, unit, min_val, max_val, context
FROM pg_settings
WHERE name ~ '^io_.*worker' AND vartype = 'integer'
ORDER BY name COLLATE "C";

-- the description of io_workers says when it applies
SELECT extra_desc FROM pg_settings WHERE name = 'io_workers';

-- they belong to the server, not to a session
SET io_min_workers = 4;
SET io_max_workers = 4;
SET io_worker_idle_timeout = '1s';
SET io_worker_launch_interval = '1s';

-- bad values
ALTER SYSTEM SET io_min_workers = 0;
ALTER SYSTEM SET io_min_workers = 33;
ALTER SYSTEM SET io_max_workers = 0;
ALTER SYSTEM SET io_max_workers = 33;
ALTER SYSTEM SET io_max_workers = 'many';
ALTER SYSTEM SET io_worker_idle_timeout = -1;
ALTER SYSTEM SET io_worker_idle_timeout = '8kB';
ALTER SYSTEM SET io_worker_launch_interval = -1;
