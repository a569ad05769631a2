// A thread for each interval: reads its overlaps and its depth off the tree.

@group(0) @binding(2) var<storage, read> intervals: array<vec2u>;
@group(0) @binding(3) var<storage, read> ends: u32;
@group(0) @binding(4) var<storage, read_write> overlaps: array<vec2u>;

fn summarise(first: u32, last: u32) -> Summary {
    var level = Level(0u, 0u, ends);
    var start = first;
    var end = last;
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
    let cover = summarise(0u, interval.x).change;
    let within = summarise(interval.x, interval.y);
    // It meets those that are open when it opens, and the others that open before it closes.
    let openings_within = (i32(interval.y - interval.x) + within.change) / 2;
    overlaps[thread_index(thread)] = vec2u(vec2i(cover + openings_within - 1, cover + within.peak));
}
