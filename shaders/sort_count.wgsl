// Counts the rows of long segments by bin. It follows sort_bins.wgsl, and sort.wgsl defines the
// terms.
//
// A workgroup counts a few consecutive tiles in its own memory, where atomics are cheap, and adds
// its counts to a segment's when it comes to that segment's end.

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let end_of_tiles = arguments.first_tile + atomicLoad(&levels[arguments.level].tiles);
    var tile = arguments.first_tile + group_index(thread) * arguments.tiles_per_count;
    let end = min(tile + arguments.tiles_per_count, end_of_tiles);

    while tile < end {
        let plan = stretches[tile].owner;
        digit = plans[plan].digit;
        clear_bins(thread.local);
        workgroupBarrier();

        for (; tile < end && stretches[tile].owner == plan; tile++) {
            count_rows(stretches[tile], thread.local);
        }
        workgroupBarrier();

        // Each thread reads the bins that it will clear next, so no barrier need follow.
        for (var bin = thread.local; bin < digit.bins; bin += WORKGROUP) {
            let rows = atomicLoad(&bins[bin]);
            if rows > 0u {
                atomicAdd(&plans[plan].counts[bin], rows);
            }
        }
    }
}
