//! The charts of how much of the table each query reads.

use super::Chart;
use super::bars::{self, Bar, Segment};
use super::canvas::{ALARM, Legend, colour};
use crate::Outcome;
use crate::base::text::percent;

/// No more queries than this get a chart. A table of every query follows the charts.
const MOST_QUERIES: usize = 6;

/// Draws the queries that get slower under some layout, and then those that cost most today.
pub fn scans(outcome: &Outcome) -> Vec<Chart> {
    let today = &outcome.today().queries;
    let gets_slower = |query: usize| {
        let mut layouts = outcome.summary.layouts.iter();
        layouts.any(|layout| layout.queries[query].is_slower_than(&today[query]))
    };

    let mut queries: Vec<usize> = (0..today.len()).collect();
    queries.sort_by(|&a, &b| {
        let slower_first = gets_slower(b).cmp(&gets_slower(a));
        slower_first.then(today[b].credits.total_cmp(&today[a].credits))
    });
    queries.truncate(MOST_QUERIES);
    queries
        .iter()
        .map(|&query| query_chart(outcome, query))
        .collect()
}

/// Draws the share that one query scans, with a bar for each layout.
fn query_chart(outcome: &Outcome, query_index: usize) -> Chart {
    let today = &outcome.today().queries[query_index];

    let mut bars = Vec::new();
    for (index, layout) in outcome.summary.layouts.iter().enumerate() {
        let query = &layout.queries[query_index];
        let is_slower = query.is_slower_than(today);
        let flag = if is_slower { "▲ slower: " } else { "" };
        // Today's bar is grey, and all the others share one colour.
        let segment = Segment {
            colour: if is_slower {
                ALARM
            } else {
                colour(index.min(1))
            },
            length: query.settled_share_scanned,
        };
        bars.push(Bar {
            label: outcome.chart_label(index),
            segments: vec![segment],
            figure: format!("{flag}{}", percent(query.settled_share_scanned)),
            is_flagged: is_slower,
        });
    }

    Chart::new(
        &format!("scanned-{}", query_index + 1),
        &format!("Share scanned: {}", today.name),
        "The share of partitions that the query reads, once the layout has settled.",
        bars::draw(&bars, 1.0, &Legend::default()),
    )
}
