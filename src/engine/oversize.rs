//! Sorts more rows than an engine takes at once, in two passes through that engine.
//!
//! The first cuts each chunk into short sorted runs. The second takes runs in order of their least
//! row. Runs that end before the next one starts say how many of the rows in hand are final.

use super::write::{join, sizes_within};
use super::{Engine, Job, Measure, Piece, Reducer, Rewrite, Rows};
use crate::Result;

pub fn rewrite(engine: &mut dyn Engine, job: Job, how: Rewrite) -> Result<Vec<Piece>> {
    let (order, unchanged) = (how.order, Rewrite { change: &[], ..how });
    let (capacity, total) = (engine.max_job_rows(), job.rows.count());
    let mut extent = Measure::default();
    let (least, greatest) = (
        extent.add(Reducer::Least(order.into())),
        extent.add(Reducer::Greatest(order.into())),
    );
    // At most one run of each chunk is partly final, so under a sixteenth of a batch is held over.
    let run_rows = (capacity / (16 * total.div_ceil(capacity))).max(1);
    let chunks = job
        .rows
        .chunks(capacity)
        .into_iter()
        .map(|chunk| Job::stream(chunk, run_rows));
    let mut runs = engine.rewrite(
        chunks.collect(),
        Rewrite {
            measure: &extent,
            ..unchanged
        },
    )?;

    let mut run_ends: Vec<(Vec<i64>, u64)> = runs
        .iter()
        .map(|run| (run.record[greatest.clone()].to_vec(), run.rows.count()))
        .collect();
    run_ends.sort_unstable();
    runs.sort_unstable_by(|a, b| a.record[least.clone()].cmp(&b.record[least.clone()]));
    let (mut runs, mut run_ends) = (runs.into_iter().peekable(), run_ends.into_iter().peekable());

    let ends: Vec<u64> = job
        .sizes
        .iter()
        .scan(0, |end, size| {
            Some(*end + size).inspect(|&next| *end = next)
        })
        .collect();
    let (mut fragments, mut held, mut done) = (Vec::new(), Rows::default(), 0);
    while done < total {
        while let Some(run) = runs.next_if(|run| held.count() + run.rows.count() <= capacity) {
            held.append(run.rows);
        }
        let frontier = runs.peek().map(|run| &run.record[least.clone()]);
        let passed = std::iter::from_fn(|| {
            run_ends.next_if(|(end, _)| frontier.is_none_or(|next| **end < *next))
        });
        let final_rows: u64 = passed.map(|(_, rows)| rows).sum();
        let mut sizes = sizes_within(done..done + final_rows, &ends);
        let (finished, left_over) = (sizes.len(), held.count() - final_rows);
        sizes.extend((left_over > 0).then_some(left_over));
        let mut pieces = engine.rewrite(vec![Job { rows: held, sizes }], unchanged)?;
        held = pieces
            .drain(finished..)
            .next()
            .map(|piece| piece.rows)
            .unwrap_or_default();
        fragments.extend(pieces);
        done += final_rows;
    }
    if !how.change.is_empty() {
        // Rows that are held over pass through more than once, and must change only once.
        let whole = fragments
            .into_iter()
            .map(|fragment: Piece| Job::stream(fragment.rows, capacity));
        fragments = engine.rewrite(whole.collect(), how)?;
    }
    Ok(join(fragments, &ends, how.measure))
}
