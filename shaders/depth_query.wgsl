// The last stage of the depth sweep. A thread for each interval reads off the tree how many others
// it meets, and the greatest cover along it. It follows depth_tree.wgsl, which defines the terms.

// The positions at which each interval opens and closes.
@group(0) @binding(2) var<storage, read> intervals: array<vec2u>;
// How many leaves the tree has.
@group(0) @binding(3) var<storage, read> end_count: u32;
// For each interval, how many others it meets and then its depth.
@group(0) @binding(4) var<storage, read_write> overlaps: array<vec2u>;

// The summary of the ends from `first_leaf` up to, but not including, `end_leaf`.
//
// At each level it takes nodes from both sides until those that are left are whole families, and
// then moves up to their parents.
fn summarise(first_leaf: u32, end_leaf: u32) -> Summary {
    var level = Level(0u, 0u, end_count);
    var start = first_leaf;
    var end = end_leaf;
    var left = Summary(0, 0);
    var right = Summary(0, 0);

    while start < end {
        for (; start < end && start % FAN_OUT != 0u; start++) {
            left = followed_by(left, summary_at(level, start));
        }
        for (; start < end && end % FAN_OUT != 0u; end--) {
            right = followed_by(summary_at(level, end - 1u), right);
        }

        start /= FAN_OUT;
        end /= FAN_OUT;
        level = level_above(level);
    }
    return followed_by(left, right);
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if thread_index(thread) >= arrayLength(&intervals) {
        return;
    }

    let interval = intervals[thread_index(thread)];
    let open = interval.x;
    let close = interval.y;
    let cover_before = summarise(0u, open).change;
    let within = summarise(open, close);

    // It meets those that are open when it opens, and the others that open before it closes.
    let openings_within = (i32(close - open) + within.change) / 2;
    let others_met = cover_before + openings_within - 1;
    let depth = cover_before + within.peak;
    overlaps[thread_index(thread)] = vec2u(vec2i(others_met, depth));
}
