// A workgroup for each long segment: turns its counts into positions, and routes each bin.
//
// Bins between the same two cuts share the first one's position, so a tile writes long runs. A bin
// that straddles a cut keeps its own, and is queued as a segment of the next level.

@group(0) @binding(4) var<storage, read> digits: array<Digit>;
@group(0) @binding(5) var<storage, read_write> counts: array<u32>;
@group(0) @binding(6) var<storage, read_write> routes: array<u32>;
// Rows set aside, from which the host counts the bytes that a sort moved.
@group(0) @binding(7) var<storage, read_write> tally: atomic<u32>;

var<workgroup> starts: array<u32, MAX_BINS>;
var<workgroup> lane_starts: array<u32, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if group_index(thread) >= segments.length {
        return;
    }
    let segment = segments.items[group_index(thread)];
    if segment.rows <= WORKGROUP {
        return;
    }
    digit = digits[digit_slot(segment.start)];
    let base = first_bin(segment.start);
    let share = (digit.bins + WORKGROUP - 1u) / WORKGROUP;
    let first = thread.lane * share;
    let end = min(first + share, digit.bins);

    var position = 0u;
    for (var bin = first; bin < end; bin++) {
        position += counts[base + bin];
    }
    lane_starts[thread.lane] = position;
    workgroupBarrier();
    if thread.lane == 0u {
        position = segment.start;
        for (var lane = 0u; lane * share < digit.bins; lane++) {
            let rows = lane_starts[lane];
            lane_starts[lane] = position;
            position += rows;
        }
    }
    workgroupBarrier();
    position = lane_starts[thread.lane];
    for (var bin = first; bin < end; bin++) {
        starts[bin] = position;
        position += counts[base + bin];
    }
    workgroupBarrier();

    for (var bin = first; bin < end; bin++) {
        let start = starts[bin];
        let rows = counts[base + bin];
        let cut = cut_after(start, digit.first_cut, digit.end_cut);
        counts[base + bin] = start;
        if cut < digit.end_cut && cuts[cut] < start + rows {
            routes[base + bin] = bin | STRADDLES;
            queued.items[reserve(1u)] = Work(start, rows, start, 0u);
            atomicAdd(&tally, rows);
        } else if cut > digit.first_cut {
            routes[base + bin] = first_bin_from(cuts[cut - 1u], bin);
        } else {
            routes[base + bin] = 0u;
        }
    }
}

// The first bin that starts at or after `position`, as `last` does.
fn first_bin_from(position: u32, last: u32) -> u32 {
    var low = 0u;
    var high = last;
    while low < high {
        let middle = (low + high) / 2u;
        if starts[middle] < position {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return low;
}
