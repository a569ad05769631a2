// Generates a stretch of rows and reduces it to a record. Sorted rows are also put in their page.
//
// Generated: RECORD_WORDS; observe(id), which folds a row into the thread's own results; and
// combine(), which folds those into `record`, a word of each tuple at a time.

@group(0) @binding(1) var<storage, read> stretches: array<Stretch>;
@group(0) @binding(2) var<storage, read> sorted: array<Id>;
@group(0) @binding(3) var<storage, read_write> page: array<Id>;
@group(0) @binding(4) var<storage, read_write> records: array<u32>;

// Words are coded so that the best is the largest. The first counts rows, for the host to check.
var<workgroup> record: array<atomic<u32>, RECORD_WORDS>;

fn high_half(value: i64) -> u32 {
    return u32(u64(value) >> 32u) ^ 0x80000000u;
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    for (var word = thread.lane; word < RECORD_WORDS; word += WORKGROUP) {
        atomicStore(&record[word], 0u);
    }
    workgroupBarrier();

    let stretch = stretches[group_index(thread)];
    var seen = 0u;
    for (var row = thread.lane; row < stretch.rows; row += WORKGROUP) {
        var id = Id(stretch.source) + Id(row);
        if STORED {
            id = sorted[u32(id)];
            page[stretch.destination + row] = id;
        }
        observe(id);
        seen += 1u;
    }
    atomicAdd(&record[0], seen);
    combine();
    workgroupBarrier();

    for (var word = thread.lane; word < RECORD_WORDS; word += WORKGROUP) {
        records[group_index(thread) * RECORD_WORDS + word] = atomicLoad(&record[word]);
    }
}
