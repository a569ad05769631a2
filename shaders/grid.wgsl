// Starts every kernel, after the constants of src/engine/gpu/tuning.rs.

struct Thread {
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) lane: u32,
}

// A dispatch too long for one dimension wraps into a second.
fn group_index(thread: Thread) -> u32 {
    return thread.group.y * MAX_WORKGROUPS + thread.group.x;
}

fn thread_index(thread: Thread) -> u32 {
    return group_index(thread) * WORKGROUP + thread.lane;
}

alias Row = array<Lane, LANES>;

fn fresh_row(id: u64) -> Row {
    var row = Row();
    row[0] = Lane(id);
    return row;
}

// A stretch of rows for one workgroup: fresh ids from `source` on, or a buffer's rows from there.
struct Stretch {
    source: u64,
    rows: u32,
    destination: u32,
}
