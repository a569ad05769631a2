// A thread for each interval: marks where it opens.

@group(0) @binding(2) var<storage, read> intervals: array<vec2u>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if thread_index(thread) < arrayLength(&intervals) {
        let open = intervals[thread_index(thread)].x;
        atomicOr(&openings[open / 32u], 1u << (open % 32u));
    }
}
