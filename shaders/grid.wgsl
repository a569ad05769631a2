// The types and functions that every kernel starts with. Before them come the constants of
// src/engine/gpu/tuning.rs, and MAX_WORKGROUPS, Lane and LANES from src/engine/gpu/compiler.rs.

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
