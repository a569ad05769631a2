// The first stage of the depth sweep. A thread for each interval sets the bit of the end at which
// it opens. It follows depth_tree.wgsl, which describes the tree.

// The positions at which each interval opens and closes.
@group(0) @binding(2) var<storage, read> intervals: array<vec2u>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    // A binding is part of a kernel's layout only if it is mentioned.
    _ = &summaries;

    if thread_index(thread) < arrayLength(&intervals) {
        let open = intervals[thread_index(thread)].x;
        atomicOr(&openings[open / WORD_BITS], 1u << (open % WORD_BITS));
    }
}
