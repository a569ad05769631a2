//! The sizes that the GPU's work is divided by, and the codes that the host and the shaders share.
//! `shaders/sort.wgsl` defines the sort's terms.

/// Declares constants for both Rust and WGSL, so that the two cannot disagree.
macro_rules! shared_with_shaders {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: $type = $value;)*

        /// The WGSL declarations of the shared constants, which every kernel starts with.
        pub fn wgsl_constants() -> String {
            [$(format!("const {} = {}u;\n", stringify!($name), $name)),*].concat()
        }
    };
}

shared_with_shaders! {
    /// The threads in a workgroup. It is also the size of the sample that a digit is planned from,
    /// and of the longest segment that is ranked outright.
    WORKGROUP: u64 = 256;
    /// The equal parts of a workgroup that first work apart, to find a total or a bound.
    TEAMS: u64 = 16;
    /// Work is divided into about this many workgroups, which keeps the largest cards busy.
    BUSY_WORKGROUPS: u64 = 1024;
    /// The longest segment that one workgroup sorts alone.
    SOLO_ROWS: u64 = 32768;
    /// The rows that one workgroup scatters. Its memory, of 32 KiB on some cards, holds a word for
    /// each of them and for each route.
    TILE_ROWS: u64 = 6144;
    /// The most bins in a digit. A workgroup holds this many 32-bit counts in 16 KiB.
    MAX_BINS: u64 = 4096;
    /// The most routes of a segment.
    MAX_ROUTES: u64 = 1024;
    /// The bins that a segment asks for, for each piece that it is to be cut into.
    BINS_PER_PIECE: u64 = 256;
    /// A segment gets no more bins than its rows divided by this.
    ROWS_PER_BIN: u64 = 8;
    /// The children of each node in the depth sweep's tree.
    FAN_OUT: u64 = 16;

    /// The pages that a dispatch can read, besides the one that it writes.
    SOURCE_PAGES: usize = 3;
    /// The origin of rows that are made from their ids.
    FRESH: u32 = 0;
    /// The origin of rows that a sort has gathered or set aside.
    IN_UNSORTED: u32 = 1;
    /// The origin of rows in the page that is written.
    IN_PAGE: u32 = 2;
    /// The origin of rows in the first of the other pages. Those of the rest follow it.
    IN_FIRST_SOURCE: u32 = 3;
    /// This bit of a destination says that the row goes on to a level of the sort, and not to the
    /// page.
    SET_ASIDE: u32 = 1 << 31;

    /// A level has dispatches of this many sizes, which the kernels before them work out.
    DISPATCH_KINDS: u64 = 3;
    /// The kind that has a workgroup for each segment.
    SEGMENTS_DISPATCH: u64 = 0;
    /// The kind that counts tiles.
    COUNT_DISPATCH: u64 = 1;
    /// The kind that has a workgroup for each tile.
    SCATTER_DISPATCH: u64 = 2;
}

/// The size of the largest buffer of rows. A sort holds two buffers of up to this size.
pub const MAX_PAGE_BYTES: u64 = 1 << 30;
const _: () = assert!(MAX_PAGE_BYTES / 4 <= SET_ASIDE as u64);
