// A thread for each node of one level of the tree: summarises its children.

// How many ends there are, and the height of the children.
@group(0) @binding(2) var<storage, read> task: vec2u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    var children = Level(0u, 0u, task.x);
    while children.height < task.y {
        children = level_above(children);
    }
    let parents = level_above(children);
    let parent = thread_index(thread);
    if parent >= parents.length {
        return;
    }
    var summary = Summary(0, 0);
    for (var child = parent * FAN_OUT; child < min((parent + 1u) * FAN_OUT, children.length); child++) {
        summary = followed_by(summary, summary_at(children, child));
    }
    summaries[parents.offset + parent] = summary;
}
