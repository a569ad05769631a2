// Lines up the ids of a batch of jobs, from a page or, when they are fresh, from nothing.

@group(0) @binding(0) var<storage, read> stretches: array<Stretch>;
@group(0) @binding(1) var<storage, read> page: array<Id>;
@group(0) @binding(2) var<storage, read_write> gathered: array<Id>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let stretch = stretches[group_index(thread)];
    for (var row = thread.lane; row < stretch.rows; row += WORKGROUP) {
        var id = Id(stretch.source) + Id(row);
        if STORED {
            id = page[u32(id)];
        }
        gathered[stretch.destination + row] = id;
    }
}
