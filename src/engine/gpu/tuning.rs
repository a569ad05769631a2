//! The sizes that the GPU's work is divided by. `shaders/sort_digit.wgsl` defines the sort's terms.

/// Declares constants for both Rust and WGSL, so that the two cannot disagree.
macro_rules! shared_with_shaders {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: u64 = $value;)*

        /// The WGSL declarations of the shared constants, which every kernel starts with.
        pub fn wgsl_constants() -> String {
            [$(format!("const {} = {}u;\n", stringify!($name), $name)),*].concat()
        }
    };
}

shared_with_shaders! {
    /// The threads in a workgroup. It is also the size of the sample that a digit is planned from,
    /// and of the longest segment that is ranked outright.
    WORKGROUP = 256;
    /// The rows that one workgroup counts or scatters. Tiles of a fixed size keep every loop short.
    TILE_ROWS = 8192;
    /// The most bins in a digit. A workgroup holds this many 32-bit counts in 16 KiB.
    MAX_BINS = 4096;
    /// The bins that a segment asks for, for each piece that it is to be cut into.
    BINS_PER_CUT = 128;
    /// A segment gets no more bins than its rows divided by this.
    ROWS_PER_BIN = 16;
    /// The children of each node in the depth sweep's tree.
    FAN_OUT = 16;
}

/// The most rows that one workgroup gathers or measures. A sum of so many 16-bit values must fit 32
/// bits.
pub const STRETCH_ROWS: u64 = 16384;
const _: () = assert!(STRETCH_ROWS * u16::MAX as u64 <= u32::MAX as u64);

/// The size of the largest buffer of rows. A sort holds three buffers of up to this size.
pub const MAX_PAGE_BYTES: u64 = 1 << 30;
