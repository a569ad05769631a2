// A workgroup for each stretch copies its rows to their destination, or makes them there if they
// are fresh. It follows rows.wgsl.

// The stretches of this dispatch.
struct Arguments {
    first_stretch: u32,
    stretch_count: u32,
}
var<immediate> arguments: Arguments;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if group_index(thread) >= arguments.stretch_count {
        return;
    }
    let stretch = stretches[arguments.first_stretch + group_index(thread)];

    for (var first = thread.local; first < stretch.rows; first += ROWS_PER_TURN) {
        let offsets = handful_from(first);
        let rows = read_rows(stretch, offsets);
        for (var held = 0u; held < HANDFUL; held++) {
            if offsets[held] < stretch.rows {
                write_row(stretch.destination + offsets[held], rows[held]);
            }
        }
    }
}
