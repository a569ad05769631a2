//! How much memory the machine has free.

use super::text::memory_size as size;
use crate::{Error, Result};

/// The share of a machine's free memory that a run takes by default.
pub const HOST_SHARE: f64 = 0.9;

/// The memory that one value of a column takes.
const VALUE_BYTES: u64 = 8;
/// A column of at most this many rows is taken to fit, as asking the system would take longer than
/// reading a row group.
const ROWS_THAT_ALWAYS_FIT: u64 = 1 << 24;

/// Refuses to read a column of the user's file, if its rows would not fit in memory.
pub fn check_room(rows: u64, column: &str) -> Result<()> {
    if rows <= ROWS_THAT_ALWAYS_FIT {
        return Ok(());
    }

    let free = free_memory();
    let budget = (free as f64 * HOST_SHARE) as u64;
    if rows > budget / VALUE_BYTES {
        return Err(Error::Refused(format!(
            "column `{column}` needs {} of memory for its {rows} rows, and {} is free; take fewer rows, or let `clustersim init --sample` describe them",
            size(rows.saturating_mul(VALUE_BYTES)),
            size(free),
        )));
    }
    Ok(())
}

/// Gives the bytes of RAM that are available, up to the limit of any container that this process is
/// in. If the system cannot say, it gives `u64::MAX`.
pub fn free_memory() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else {
        return u64::MAX;
    };
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());

    let container_limit = system
        .cgroup_limits()
        .map_or(u64::MAX, |limits| limits.total_memory);
    system.available_memory().min(container_limit)
}
