//! Sampled runs against exact ones.

use super::*;
use crate::{Error, LayoutSummary};

/// 400 partitions of 5,000 rows.
const TABLE: &str = "end = '2 days'\ntable = { row_bytes = 100, partition_size = 500000, service = 'classic' }\n\
                     existing = { rows = '2M', covers = '1 year' }\n";

/// Runs [`TABLE`] with more of a scenario, on one row in so many.
fn sampled(text: &str, one_in: u64) -> Result<Summary> {
    let plan = scenario(&format!("{TABLE}{text}")).sample(one_in)?;
    Ok(crate::run(&plan, &cpu_options())?.summary)
}

/// Asserts that a sample of one row in 30 gives each of the first layout's `figures` to within a
/// relative `tolerance`.
#[track_caller]
fn assert_within(tolerance: f64, text: &str, figures: impl Fn(&LayoutSummary) -> Vec<f64>) {
    let exact = sampled(text, 1).unwrap();
    let sample = sampled(text, 30).unwrap();
    assert!(exact.exact && !sample.exact && sample.sample == Some(30));

    let estimates = figures(&sample.layouts[0]);
    for (exact, estimate) in figures(&exact.layouts[0]).into_iter().zip(estimates) {
        assert!(
            exact > 0.0 && (estimate / exact - 1.0).abs() < tolerance,
            "{estimate} is not {exact}"
        );
    }
}

#[test]
fn quantities_are_scaled_back() {
    let text = "load = [{ every = '1 hour', rows = 9000 }]\n\
                query = [{ where = 'narrow between :narrow and :narrow + 50000', per_day = 100 }]\n\
                layout = [{ cluster_by = 'tied, skewed', search_optimization = ['label'] }]";
    assert_within(0.05, text, |layout| {
        vec![
            layout.rows as f64,
            layout.partitions as f64,
            layout.rows_rewritten as f64,
            layout.storage.live_bytes as f64,
            layout.credits.clustering,
            layout.credits.loading,
            layout.credits.search_optimization,
            layout.queries[0].partitions_scanned,
        ]
    });
}

#[test]
fn scattered_statements_touch_as_many_partitions() {
    // Thinned naively, these would touch under a twentieth as many.
    let text = "update = [{ every = '4 hours', rows = 200, mixing = 1 }]\n\
                delete = [{ every = '4 hours', fraction = 0.0001, mixing = 1 }]";
    assert_within(0.08, text, |layout| {
        layout
            .statements
            .iter()
            .map(|statement| statement.partitions_written as f64)
            .collect()
    });
}

#[test]
fn the_row_number_keeps_its_range_and_its_remainders() {
    let text = "query = [{ where = 'falling < -1500000', per_day = 1 }]\n\
                delete = [{ at = '2 days', where = 'falling % 3 = 0' }]";
    assert_within(0.02, text, |layout| {
        vec![layout.queries[0].partitions_scanned, layout.rows as f64]
    });
}

#[test]
fn what_a_sample_cannot_see_is_said_or_refused() {
    let says = |text: &str, words: &str| {
        let warnings = sampled(text, 50).unwrap().warnings;
        warnings.iter().any(|warning| warning.contains(words))
    };
    let outliers = "query = [{ where = 'whale > 9000000000000000000', per_day = 1 }]";
    assert!(says(outliers, "may be more than 5% off"));
    assert!(says(
        "layout = [{ cluster_by = 'narrow' }]",
        "repeat too rarely"
    ));
    assert!(!says(
        "query = [{ where = 'arrived > current_date - 99', per_day = 1 }]\nlayout = [{ cluster_by = 'tied' }]",
        "sample"
    ));

    let refused = |text, one_in, words: &str| {
        let result = sampled(text, one_in);
        matches!(result, Err(Error::Refused(cause)) if cause.contains(words))
    };
    assert!(refused(
        "update = [{ every = '1 hour', where = 'narrow < 200' }]",
        50,
        "matches too few rows"
    ));
    assert!(refused("", 626, "up to --sample 625"));
    assert!(sampled("", 625).is_ok());
    assert!(refused(
        "load = [{ every = '1 hour', rows = 80, writers = 8 }]",
        11,
        "up to --sample 10"
    ));
}
