// A workgroup's counts of rows by bin. It follows sort.wgsl, which defines the terms. Each function
// is shared among all threads, which must wait at a barrier before they use what it did.

var<workgroup> bins: array<atomic<u32>, MAX_BINS>;

fn clear_bins(local: u32) {
    for (var bin = local; bin < digit.bins; bin += WORKGROUP) {
        atomicStore(&bins[bin], 0u);
    }
}

fn count_rows(stretch: Stretch, local: u32) {
    for (var first = local; first < stretch.rows; first += ROWS_PER_TURN) {
        let offsets = handful_from(first);
        let row_bins = bins_of(read_rows(stretch, offsets));
        let weights = weights_of(stretch, offsets);
        for (var held = 0u; held < HANDFUL; held++) {
            atomicAdd(&bins[row_bins[held]], weights[held]);
        }
    }
}
