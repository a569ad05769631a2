//! The constants that the host and the shaders share. Each kernel's source starts with them.

macro_rules! shared {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: u64 = $value;)*

        pub fn wgsl() -> String {
            [$(format!("const {} = {}u;\n", stringify!($name), $name)),*].concat()
        }
    };
}

shared! {
    /// Threads in a workgroup. It is also a digit's sample, and the longest segment ranked outright.
    WORKGROUP = 256;
    /// Rows that a workgroup counts or scatters. Fixed tiles keep every loop short.
    TILE_ROWS = 8192;
    /// A workgroup holds this many 32-bit counts in 16 KiB.
    MAX_BINS = 4096;
    BINS_PER_CUT = 128;
    /// A segment gets no more bins than its rows divided by this.
    ROWS_PER_BIN = 16;
    /// Children of a node in the depth sweep's tree.
    FAN_OUT = 16;
}

/// Rows that a workgroup gathers or measures. Their sums of 16-bit values must fit 32 bits.
pub const STRETCH_ROWS: u64 = 16384;
/// A sort holds three buffers of up to this size.
pub const MAX_PAGE_BYTES: u64 = 1 << 30;
