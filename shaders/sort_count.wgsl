// The second stage of a sort's level. A workgroup for each tile counts its rows by bin, and adds
// those counts to its segment's. It follows sort_digit.wgsl, which defines the terms.

@group(0) @binding(1) var<storage, read> tiles: Queue;
@group(0) @binding(2) var<storage, read> unsorted: array<Row>;
@group(0) @binding(3) var<storage, read> digits: array<Digit>;
// The rows in each bin of each segment.
@group(0) @binding(4) var<storage, read_write> counts: array<atomic<u32>>;

// The rows in each bin of this tile. They are counted here first, because these atomics are
// cheaper.
var<workgroup> tile_counts: array<atomic<u32>, MAX_BINS>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    keep_tables_bound();

    if group_index(thread) >= tiles.length {
        return;
    }
    let tile = tiles.items[group_index(thread)];
    digit = digits[digit_index(tile.segment)];

    for (var bin = thread.local; bin < digit.bins; bin += WORKGROUP) {
        atomicStore(&tile_counts[bin], 0u);
    }
    workgroupBarrier();

    for (var offset = thread.local; offset < tile.rows; offset += WORKGROUP) {
        let bin = scaled(bin_of(unsorted[tile.start + offset]));
        atomicAdd(&tile_counts[bin], 1u);
    }
    workgroupBarrier();

    for (var bin = thread.local; bin < digit.bins; bin += WORKGROUP) {
        let count = atomicLoad(&tile_counts[bin]);
        if count > 0u {
            atomicAdd(&counts[first_bin(tile.segment) + bin], count);
        }
    }
}
