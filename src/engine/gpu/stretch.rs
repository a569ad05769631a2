//! Divides runs of consecutive rows among workgroups, for the kernels that gather and measure them.

use std::ops::Range;

use super::tuning::STRETCH_ROWS;

/// The consecutive rows that one workgroup handles. It is the twin of `Stretch` in
/// `shaders/grid.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Stretch {
    /// The first row's position in the source buffer, or its id if the rows are fresh.
    pub source: u64,
    pub rows: u32,
    /// The first row's position in the destination buffer, if the kernel writes rows.
    pub destination: u32,
}

/// Cuts the rows of `source` into stretches, which are written end to end from `destination` on.
pub fn stretches(source: Range<u64>, destination: u64) -> impl Iterator<Item = Stretch> {
    source
        .clone()
        .step_by(STRETCH_ROWS as usize)
        .map(move |start| Stretch {
            source: start,
            rows: STRETCH_ROWS.min(source.end - start) as u32,
            destination: (destination + start - source.start) as u32,
        })
}
