// A workgroup for each stretch of rows reduces it to a record. At the end of a rewrite, it first
// changes the rows and stores them in their page.
//
// src/engine/gpu/measure.rs and reducers.rs generate these:
//   STORED        Whether rows are read from `source`. If not, they are made from their ids.
//   REWRITTEN     Whether rows are changed and stored.
//   RECORD_WORDS  The length of a record.
//   changed(row)  Gives the row as it is to be stored.
//   observe(row)  Folds a row into the thread's private results.
//   combine()     Folds those results into `record`, a word at a time.

@group(0) @binding(1) var<storage, read> stretches: array<Stretch>;
@group(0) @binding(2) var<storage, read> source: array<Row>;
@group(0) @binding(3) var<storage, read_write> page: array<Row>;
// The record of each stretch, end to end.
@group(0) @binding(4) var<storage, read_write> records: array<u32>;

// This workgroup's record. Its words are coded so that the best is the largest. The first counts
// rows, from which the host can tell that the work was finished.
var<workgroup> record: array<atomic<u32>, RECORD_WORDS>;

// The high half of a value, with its sign bit flipped so that it orders as an unsigned number does.
fn high_half(value: i64) -> u32 {
    return u32(u64(value) >> 32u) ^ 0x80000000u;
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    keep_tables_bound();

    for (var word = thread.local; word < RECORD_WORDS; word += WORKGROUP) {
        atomicStore(&record[word], 0u);
    }
    workgroupBarrier();

    // The threads take the stretch's rows in turn.
    let stretch = stretches[group_index(thread)];
    var rows_seen = 0u;
    for (var offset = thread.local; offset < stretch.rows; offset += WORKGROUP) {
        var row = fresh_row(stretch.source + u64(offset));
        if STORED {
            row = source[u32(stretch.source) + offset];
        }
        if REWRITTEN {
            row = changed(row);
            page[stretch.destination + offset] = row;
        }
        observe(row);
        rows_seen += 1u;
    }

    atomicAdd(&record[0], rows_seen);
    combine();
    workgroupBarrier();

    for (var word = thread.local; word < RECORD_WORDS; word += WORKGROUP) {
        records[group_index(thread) * RECORD_WORDS + word] = atomicLoad(&record[word]);
    }
}
