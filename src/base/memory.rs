//! How much memory the machine has free.

use super::text::memory_size as size;
use crate::{Error, Result};

/// The share of a machine's free memory that a run takes by default.
pub const HOST_SHARE: f64 = 0.9;

/// Refuses a column of real values that could not be held.
pub fn check_room(rows: u64, column: &str) -> Result<()> {
    // Asking the system takes longer than reading a row group.
    const ALWAYS_FITS: u64 = 1 << 24;
    if rows > ALWAYS_FITS && rows > (free_memory() as f64 * HOST_SHARE) as u64 / 8 {
        return Err(Error::Refused(format!(
            "column `{column}` needs {} of memory for its {rows} rows, and {} is free; take fewer rows, or let `clustersim init --sample` describe them",
            size(rows.saturating_mul(8)),
            size(free_memory()),
        )));
    }
    Ok(())
}

pub fn free_memory() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else {
        return u64::MAX;
    };
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    system.available_memory().min(
        system
            .cgroup_limits()
            .map_or(u64::MAX, |limits| limits.total_memory),
    )
}
