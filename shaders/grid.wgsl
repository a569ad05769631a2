// The types and functions that every kernel starts with. Before them come the constants of
// src/engine/gpu/tuning.rs, and MAX_WORKGROUPS, Lane and LANES from src/engine/gpu/kernel.rs.

// Where a thread is in its dispatch.
struct Thread {
    @builtin(workgroup_id) group: vec3u,
    // Its index within its workgroup, from 0 up to WORKGROUP.
    @builtin(local_invocation_index) local: u32,
}

// The index of a thread's workgroup. A dispatch too long for one dimension wraps into a second, so
// its last workgroups may have nothing to do.
fn group_index(thread: Thread) -> u32 {
    return thread.group.y * MAX_WORKGROUPS + thread.group.x;
}

// The index of a thread among all those of its dispatch.
fn thread_index(thread: Thread) -> u32 {
    return group_index(thread) * WORKGROUP + thread.local;
}

// A stored row. Its lanes hold its id, and then any values that updates gave it.
alias Row = array<Lane, LANES>;

// The row with this id as it was loaded, before any update.
fn fresh_row(id: u64) -> Row {
    var row = Row();
    row[0] = Lane(id);
    return row;
}

// The consecutive rows that one workgroup gathers or measures.
struct Stretch {
    // The first row's position in the source buffer, or its id if the rows are fresh.
    source: u64,
    rows: u32,
    // The first row's position in the destination buffer, if the kernel writes rows.
    destination: u32,
}
