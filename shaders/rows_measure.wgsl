// A workgroup for each stretch of rows reduces it to a record. At the end of a rewrite that changes
// rows, it first changes them where they lie. It follows rows.wgsl.
//
// src/engine/gpu/measure.rs and reducers.rs generate these:
//   CHANGES       Whether rows are changed. If so, they all lie in `page`.
//   RECORD_WORDS  The length of a record.
//   changed(row)  Gives the row as it is to be stored.
//   observe(row)  Folds a row into the thread's private results.
//   combine()     Folds those results into `record`, a word at a time.

// The stretches of this dispatch, and where in `records` theirs go.
struct Arguments {
    first_stretch: u32,
    stretch_count: u32,
    first_word: u32,
}
var<immediate> arguments: Arguments;

// The record of each stretch, end to end.
@group(0) @binding(8) var<storage, read_write> records: array<u32>;

// This workgroup's record. Its words are coded so that the best is the largest. The first counts
// rows, from which the host can tell that the work was finished.
var<workgroup> record: array<atomic<u32>, RECORD_WORDS>;

// The high half of a value, with its sign bit flipped so that it orders as an unsigned number does.
fn high_half(value: i64) -> u32 {
    return u32(u64(value) >> 32u) ^ 0x80000000u;
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if group_index(thread) >= arguments.stretch_count {
        return;
    }
    let stretch = stretches[arguments.first_stretch + group_index(thread)];

    for (var word = thread.local; word < RECORD_WORDS; word += WORKGROUP) {
        atomicStore(&record[word], 0u);
    }
    workgroupBarrier();

    var rows_seen = 0u;
    for (var first = thread.local; first < stretch.rows; first += ROWS_PER_TURN) {
        let offsets = handful_from(first);
        let rows = read_rows(stretch, offsets);
        for (var held = 0u; held < HANDFUL; held++) {
            if offsets[held] < stretch.rows {
                var row = rows[held];
                if CHANGES {
                    row = changed(row);
                    page[u32(stretch.source) + offsets[held]] = row;
                }
                observe(row);
                rows_seen += 1u;
            }
        }
    }

    atomicAdd(&record[0], rows_seen);
    combine();
    workgroupBarrier();

    let first_word = arguments.first_word + group_index(thread) * RECORD_WORDS;
    for (var word = thread.local; word < RECORD_WORDS; word += WORKGROUP) {
        records[first_word + word] = atomicLoad(&record[word]);
    }
}
