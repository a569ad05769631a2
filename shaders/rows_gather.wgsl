// Lines up the rows of a batch of jobs, from a page or, when they are fresh, from nothing.

@group(0) @binding(0) var<storage, read> stretches: array<Stretch>;
@group(0) @binding(1) var<storage, read> page: array<Row>;
@group(0) @binding(2) var<storage, read_write> gathered: array<Row>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let stretch = stretches[group_index(thread)];
    for (var at = thread.lane; at < stretch.rows; at += WORKGROUP) {
        var row = fresh_row(stretch.source + u64(at));
        if STORED {
            row = page[u32(stretch.source) + at];
        }
        gathered[stretch.destination + at] = row;
    }
}
