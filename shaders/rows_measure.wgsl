// Generates a stretch of rows and reduces it to a record. At the end of a rewrite it also changes
// the rows and puts them in their page.
//
// Generated: STORED, REWRITTEN and RECORD_WORDS; changed(row); observe(row), which folds a row into
// the thread's own results; and combine(), which folds those into `record`, a word at a time.

@group(0) @binding(1) var<storage, read> stretches: array<Stretch>;
@group(0) @binding(2) var<storage, read> source: array<Row>;
@group(0) @binding(3) var<storage, read_write> page: array<Row>;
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
    for (var at = thread.lane; at < stretch.rows; at += WORKGROUP) {
        var row = fresh_row(stretch.source + u64(at));
        if STORED {
            row = source[u32(stretch.source) + at];
        }
        if REWRITTEN {
            row = changed(row);
            page[stretch.destination + at] = row;
        }
        observe(row);
        seen += 1u;
    }
    atomicAdd(&record[0], seen);
    combine();
    workgroupBarrier();

    for (var word = thread.lane; word < RECORD_WORDS; word += WORKGROUP) {
        records[group_index(thread) * RECORD_WORDS + word] = atomicLoad(&record[word]);
    }
}
