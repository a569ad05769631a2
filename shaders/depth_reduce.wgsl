// The second stage of the depth sweep, which is run once for each level of the tree from the bottom
// up. A thread for each node summarises its children. It follows depth_tree.wgsl.

// Which level a dispatch reads.
struct Task {
    // How many leaves the tree has.
    end_count: u32,
    child_height: u32,
}

@group(0) @binding(2) var<storage, read> task: Task;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    var children = Level(0u, 0u, task.end_count);
    while children.height < task.child_height {
        children = level_above(children);
    }

    let parents = level_above(children);
    let parent = thread_index(thread);
    if parent >= parents.length {
        return;
    }

    let end_child = min((parent + 1u) * FAN_OUT, children.length);
    var summary = Summary(0, 0);
    for (var child = parent * FAN_OUT; child < end_child; child++) {
        summary = followed_by(summary, summary_at(children, child));
    }
    summaries[parents.offset + parent] = summary;
}
