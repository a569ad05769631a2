// The third stage of a sort's level. A workgroup for each long segment turns its counts into
// positions, and routes each bin. It follows sort_digit.wgsl, which defines the terms, and
// sort_queue.wgsl.
//
// A bin's route is the bin at whose position its rows are written. Bins between the same two cuts
// are all routed to the first of them, so that a tile writes long runs. A bin that straddles a cut
// is routed to itself, and is queued as a segment of the next level.

@group(0) @binding(4) var<storage, read> digits: array<Digit>;
// For each bin, how many rows it has. This stage replaces that by the position at which they start.
@group(0) @binding(5) var<storage, read_write> counts: array<u32>;
@group(0) @binding(6) var<storage, read_write> routes: array<u32>;
// The rows set aside for another level, from which the host counts the bytes that a sort moved.
@group(0) @binding(7) var<storage, read_write> tally: atomic<u32>;

// The position at which each bin starts.
var<workgroup> bin_starts: array<u32, MAX_BINS>;
// For each thread's share of the bins, first how many rows it has and then where they start.
var<workgroup> share_starts: array<u32, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    keep_tables_bound();

    if group_index(thread) >= segments.length {
        return;
    }
    let segment = segments.items[group_index(thread)];
    if segment.rows <= WORKGROUP {
        // The plan stage has finished this one.
        return;
    }
    digit = digits[digit_index(segment.start)];
    let base = first_bin(segment.start);

    // Each thread takes a share of consecutive bins, and adds up their rows.
    let bins_per_share = (digit.bins + WORKGROUP - 1u) / WORKGROUP;
    let first = thread.local * bins_per_share;
    let end = min(first + bins_per_share, digit.bins);
    var share_rows = 0u;
    for (var bin = first; bin < end; bin++) {
        share_rows += counts[base + bin];
    }
    share_starts[thread.local] = share_rows;
    workgroupBarrier();

    // One thread turns those totals into positions.
    if thread.local == 0u {
        var share_start = segment.start;
        for (var share = 0u; share * bins_per_share < digit.bins; share++) {
            let rows = share_starts[share];
            share_starts[share] = share_start;
            share_start += rows;
        }
    }
    workgroupBarrier();

    // Each thread places its bins from there.
    var position = share_starts[thread.local];
    for (var bin = first; bin < end; bin++) {
        bin_starts[bin] = position;
        position += counts[base + bin];
    }
    workgroupBarrier();

    for (var bin = first; bin < end; bin++) {
        route_bin(base, bin);
    }
}

// Writes the position and the route of one bin, and queues it if it straddles a cut. `base` is
// where the segment's bins start in `counts` and `routes`.
fn route_bin(base: u32, bin: u32) {
    let start = bin_starts[bin];
    let rows = counts[base + bin];
    let next_cut = cut_after(start, digit.first_cut, digit.end_cut);
    counts[base + bin] = start;

    if next_cut < digit.end_cut && cuts[next_cut] < start + rows {
        routes[base + bin] = bin | STRADDLES;
        queued.items[reserve(1u)] = Work(start, rows, start, 0u);
        atomicAdd(&tally, rows);
    } else if next_cut > digit.first_cut {
        routes[base + bin] = first_bin_from(cuts[next_cut - 1u], bin);
    } else {
        // It lies before the segment's first cut.
        routes[base + bin] = 0u;
    }
}

// The first bin that starts at or after `position`. The bin `last` is known to do so.
fn first_bin_from(position: u32, last: u32) -> u32 {
    var low = 0u;
    var high = last;
    while low < high {
        let middle = (low + high) / 2u;
        if bin_starts[middle] < position {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return low;
}
