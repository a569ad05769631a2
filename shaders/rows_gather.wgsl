// Lines up the rows of a batch of jobs in one buffer, with a workgroup for each stretch of them.
//
// The host defines STORED. If it is true, the rows are copied from a page. If not, they are fresh,
// and are made from their ids.

@group(0) @binding(0) var<storage, read> stretches: array<Stretch>;
@group(0) @binding(1) var<storage, read> page: array<Row>;
@group(0) @binding(2) var<storage, read_write> gathered: array<Row>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let stretch = stretches[group_index(thread)];
    for (var offset = thread.local; offset < stretch.rows; offset += WORKGROUP) {
        var row = fresh_row(stretch.source + u64(offset));
        if STORED {
            row = page[u32(stretch.source) + offset];
        }
        gathered[stretch.destination + offset] = row;
    }
}
