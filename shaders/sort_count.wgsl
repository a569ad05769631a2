// Counts the rows of long segments by bin. It follows sort_bins.wgsl, and sort.wgsl defines the
// terms.
//
// A workgroup counts a few consecutive tiles in its own memory, where atomics are cheap, and adds
// its counts to a segment's when it comes to that segment's end.

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let tiles = atomicLoad(&levels[arguments.level].tiles);
    let tiles_per_workgroup = (tiles + BUSY_WORKGROUPS - 1u) / BUSY_WORKGROUPS;
    var tile = arguments.first_tile + group_index(thread) * tiles_per_workgroup;
    let end = min(tile + tiles_per_workgroup, arguments.first_tile + tiles);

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
