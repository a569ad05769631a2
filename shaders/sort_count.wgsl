// A workgroup for each tile: counts its rows by bin, and adds those counts to its segment's.

@group(0) @binding(1) var<storage, read> tiles: Queue;
@group(0) @binding(2) var<storage, read> unsorted: array<Row>;
@group(0) @binding(3) var<storage, read> digits: array<Digit>;
@group(0) @binding(4) var<storage, read_write> counts: array<atomic<u32>>;

var<workgroup> own_counts: array<atomic<u32>, MAX_BINS>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if group_index(thread) >= tiles.length {
        return;
    }
    let tile = tiles.items[group_index(thread)];
    digit = digits[digit_slot(tile.segment)];
    for (var bin = thread.lane; bin < digit.bins; bin += WORKGROUP) {
        atomicStore(&own_counts[bin], 0u);
    }
    workgroupBarrier();

    for (var row = thread.lane; row < tile.rows; row += WORKGROUP) {
        atomicAdd(&own_counts[scaled(bin_of(unsorted[tile.start + row]))], 1u);
    }
    workgroupBarrier();

    for (var bin = thread.lane; bin < digit.bins; bin += WORKGROUP) {
        let count = atomicLoad(&own_counts[bin]);
        if count > 0u {
            atomicAdd(&counts[first_bin(tile.segment) + bin], count);
        }
    }
}
