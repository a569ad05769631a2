// How rows are read and written. All kernels that touch rows share one list of bindings, which
// src/engine/gpu/commands.rs fills. Several bindings may be one buffer, so all are `read_write`.

// A stored row. Its lanes hold its id, and then any values that updates gave it.
alias Row = array<Lane, LANES>;

// The consecutive rows that one workgroup handles.
struct Stretch {
    // The first row's index in its buffer, or its id if the rows are fresh.
    source: u64,
    rows: u32,
    // FRESH, or the buffer that holds the rows.
    origin: u32,
    // Where the first row is gathered to. In a sort, it is that row's position in the batch.
    destination: u32,
    // What the stretch is a part of. In a sort, it is the index of its segment's plan.
    owner: u32,
}

@group(0) @binding(1) var<storage, read_write> stretches: array<Stretch>;
// The rows that this level of a sort works on, and those that it leaves for the next.
@group(0) @binding(2) var<storage, read_write> unsorted: array<Row>;
@group(0) @binding(3) var<storage, read_write> set_aside: array<Row>;
// The page that pieces are written to, and others that are only read.
@group(0) @binding(4) var<storage, read_write> page: array<Row>;
@group(0) @binding(5) var<storage, read_write> source_0: array<Row>;
@group(0) @binding(6) var<storage, read_write> source_1: array<Row>;
@group(0) @binding(7) var<storage, read_write> source_2: array<Row>;
const_assert SOURCE_PAGES == 3u;

// A thread reads a handful of rows at once, so that it waits for memory once for all of them.
const HANDFUL = 4u;
alias Handful = array<Row, HANDFUL>;
// The rows that a workgroup reads when each of its threads reads a handful.
const ROWS_PER_TURN = HANDFUL * WORKGROUP;

// The offsets of the handful that starts at `first`. Neighbouring threads take neighbouring rows.
fn handful_from(first: u32) -> vec4u {
    return first + vec4u(0u, 1u, 2u, 3u) * WORKGROUP;
}

// The row with this id as it was loaded, before any update.
fn fresh_row(id: u64) -> Row {
    var row = Row();
    row[0] = Lane(id);
    return row;
}

// The rows at these offsets in a stretch. An offset past its end gives its last row.
fn read_rows(stretch: Stretch, wanted: vec4u) -> Handful {
    let offsets = min(wanted, vec4u(stretch.rows - 1u));
    if stretch.origin == FRESH {
        let ids = stretch.source + vec4<u64>(offsets);
        return Handful(fresh_row(ids.x), fresh_row(ids.y), fresh_row(ids.z), fresh_row(ids.w));
    }

    let at = u32(stretch.source) + offsets;
    if stretch.origin == IN_PAGE {
        return Handful(page[at.x], page[at.y], page[at.z], page[at.w]);
    } else if stretch.origin == IN_UNSORTED {
        return Handful(unsorted[at.x], unsorted[at.y], unsorted[at.z], unsorted[at.w]);
    } else if stretch.origin == IN_FIRST_SOURCE {
        return Handful(source_0[at.x], source_0[at.y], source_0[at.z], source_0[at.w]);
    } else if stretch.origin == IN_FIRST_SOURCE + 1u {
        return Handful(source_1[at.x], source_1[at.y], source_1[at.z], source_1[at.w]);
    }
    return Handful(source_2[at.x], source_2[at.y], source_2[at.z], source_2[at.w]);
}

// One for each offset that lies within a stretch, and else zero. Adding these spares a branch.
fn weights_of(stretch: Stretch, offsets: vec4u) -> vec4u {
    return vec4u(offsets < vec4u(stretch.rows));
}

// A destination is an index in `page`, or SET_ASIDE plus an index in `set_aside`.
fn write_row(destination: u32, row: Row) {
    if destination < SET_ASIDE {
        page[destination] = row;
    } else {
        set_aside[destination - SET_ASIDE] = row;
    }
}
