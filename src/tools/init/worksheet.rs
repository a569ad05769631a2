//! A result of one cell, as a worksheet downloads it: in a CSV file, under a header.

/// The quoted cell that starts with `opening`, if `text` is such a download.
pub fn cell_starting(text: &str, opening: &str) -> Option<String> {
    let starts = |cell: &str| {
        let start = cell.trim_start().get(..opening.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(opening))
    };
    if starts(text)
        || !text
            .lines()
            .any(|line| line.strip_prefix('"').is_some_and(starts))
    {
        return None;
    }

    let rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut rows = rows.into_records().flatten();
    rows.find_map(|row| row.iter().find(|cell| starts(cell)).map(str::to_owned))
}
