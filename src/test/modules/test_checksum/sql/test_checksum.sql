CREATE EXTENSION test_checksum;
SELECT checksum_mismatches(2000);
