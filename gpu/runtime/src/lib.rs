//! Runs host programs on a device, and reads and writes their values.
