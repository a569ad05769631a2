//! Judges, from a few rows, what share of a table will be rewritten or copied.
//!
//! A *site* is one of a few partitions that are spread evenly over everything that is loaded. Some
//! rows of each are generated and tested, and they stand for that part of the table.

use super::ledger::Ledger;
use crate::expr::program::Node;
use crate::expr::program::lanes::{BATCH, Evaluator, Input, Routine};
use crate::plan::{Effect, Key, Layout, Plan, Reach, View, uniforms};

const SITES: u64 = 64;
/// So many rows are tested at each site that all of them together fill one batch.
const ROWS_PER_SITE: usize = BATCH / SITES as usize;
/// At most this many firings of each statement are tried, and they stand for the rest.
const MOST_FIRINGS: u64 = 128;
/// A site with more than this chance of being changed is counted on to be.
const LIKELY: f64 = 0.5;

/// A partition as it is loaded, which is a range of ids.
#[derive(Clone, Copy)]
struct Site {
    first_id: u64,
    rows: u64,
}

/// The least and greatest key among the rows that were tested of a partition.
struct KeyExtent {
    least: Vec<i64>,
    greatest: Vec<i64>,
}

impl KeyExtent {
    fn is_constant(&self) -> bool {
        self.least == self.greatest
    }

    /// Tells whether this partition adds to the depth of another. A constant one never does.
    fn deepens(&self, other: &Self) -> bool {
        !self.is_constant() && self.least <= other.greatest && other.least <= self.greatest
    }
}

/// Gives the mean of some values, or zero if there are none.
fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1);
    values.sum::<f64>() / count as f64
}

/// Lists the sites in order of id. There are none if nothing is loaded.
fn sites(plan: &Plan) -> Vec<Site> {
    if plan.rows_loaded() == 0 {
        return Vec::new();
    }

    let site = |index: u64| {
        let middle_id = (2 * index + 1) * plan.rows_loaded() / (2 * SITES);
        let load = plan.loads.holding(middle_id);
        let rows = load.rows() / load.partitions(plan.storage.capacity);
        let first_id = middle_id - (middle_id - load.ids.start) % rows;
        Site { first_id, rows }
    };
    (0..SITES).map(site).collect()
}

/// Lists the ids that are tested at a site. They are evenly spaced from its first to its last.
fn tested_ids(plan: &Plan, site: Site) -> impl Iterator<Item = i64> {
    let last_id = plan.rows_loaded() - 1;
    let gaps = ROWS_PER_SITE as u64 - 1;
    (0..=gaps).map(move |step| {
        let id = site.first_id + step * (site.rows - 1) / gaps;
        id.min(last_id) as i64
    })
}

/// Tells whether a site is in the table that exists before the run starts.
fn is_in_existing_table(plan: &Plan, site: Site) -> bool {
    plan.loads
        .existing()
        .is_some_and(|load| site.first_id < load.ids.end)
}

/// Gives, for each site, the share of its rows that pass a test. A row counts only if it is
/// among the first `rows_so_far` to be loaded.
fn shares_passing(plan: &Plan, test: Node, uniforms: &[i64], rows_so_far: u64) -> Vec<f64> {
    let sites = sites(plan).into_iter();
    let ids: Vec<i64> = sites.flat_map(|site| tested_ids(plan, site)).collect();
    if ids.is_empty() {
        return Vec::new();
    }

    let routine = Routine::new(&plan.program, &[test]);
    let mut evaluator = routine.evaluator(uniforms);
    evaluator.run(&[Input::Wide(&ids)], ids.len());
    let results = evaluator.output(0);

    let passes = |lane: usize| (ids[lane] as u64) < rows_so_far && results.get(lane) == 1;
    let share_from = |first: usize| {
        let lanes = first..first + ROWS_PER_SITE;
        mean(lanes.map(|lane| f64::from(passes(lane))))
    };
    (0..ids.len())
        .step_by(ROWS_PER_SITE)
        .map(share_from)
        .collect()
}

/// Estimates the share of all rows that a view holds when the run ends. It takes no account of
/// updates or deletes.
pub fn share_in(plan: &Plan, view: &View) -> f64 {
    let mut at_end = [0; uniforms::PARAMS];
    at_end[uniforms::NOW] = plan.clock.end;
    mean(shares_passing(plan, view.matches, &at_end, u64::MAX).into_iter())
}

/// Gives, for each site, the chance that an update or a delete rewrites it while it lies as it
/// was loaded.
pub fn chances_changed(plan: &Plan) -> Vec<f64> {
    let ledger = Ledger::without_draws(plan);
    let partition_rows = plan.sample.real(plan.storage.capacity) as f64;
    let mut expected_hits = vec![0.0; sites(plan).len()];

    for (index, statement) in plan.statements.iter().enumerate() {
        let schedule = &statement.schedule;
        let is_delete = matches!(statement.effect, Effect::Delete);
        let firings_tried = schedule.in_run.min(MOST_FIRINGS);

        for tried in 1..=firings_tried {
            let occurrence = tried * schedule.in_run / firings_tried;
            let firing = ledger.prepare(index, schedule.firing(occurrence), occurrence);
            let shares = shares_passing(plan, statement.matches, &firing.uniforms, firing.born);
            let fraction = fraction_hit(plan, statement.reach, &shares);

            // The rows of a partition are at risk once in each firing that this one stands for.
            let rows_at_risk = partition_rows * (schedule.in_run / firings_tried) as f64;
            for (hits, share) in expected_hits.iter_mut().zip(shares) {
                let share_hit = share * fraction;
                // A partition that is emptied is not written.
                let is_emptied = is_delete && share_hit == 1.0;
                if !is_emptied {
                    *hits += share_hit * rows_at_risk;
                }
            }
        }
    }

    // Hits fall at random, so the chance of at least one is 1 - e^-hits.
    expected_hits
        .into_iter()
        .map(|hits| -libm::expm1(-hits))
        .collect()
}

/// Gives the fraction of its matching rows that a statement hits, from the share of each site
/// that matches.
fn fraction_hit(plan: &Plan, reach: Reach, shares_matching: &[f64]) -> f64 {
    match reach {
        Reach::Fraction(fraction) => fraction,
        Reach::Rows(rows) => {
            let all_rows = plan.sample.real(plan.rows_loaded()) as f64;
            let matching = mean(shares_matching.iter().copied()) * all_rows;
            (rows as f64 / matching.max(1.0)).min(1.0)
        }
    }
}

/// Measures a site with an evaluator whose outputs are the words of a key.
fn key_extent(plan: &Plan, evaluator: &mut Evaluator, site: Site) -> KeyExtent {
    let ids: Vec<i64> = tested_ids(plan, site).collect();
    evaluator.run(&[Input::Wide(&ids)], ids.len());

    let keys = (0..ids.len()).map(|lane| evaluator.row(lane));
    KeyExtent {
        least: keys.clone().min().expect("a site has rows"),
        greatest: keys.max().expect("a site has rows"),
    }
}

/// Lists a site, and up to `radius` partitions of its size on each side of it.
fn neighbourhood(plan: &Plan, site: Site, radius: u64) -> impl Iterator<Item = Site> {
    let Site { first_id, rows } = site;
    (0..=2 * radius)
        .filter_map(move |step| (first_id + step * rows).checked_sub(radius * rows))
        .filter(|&first_id| first_id < plan.rows_loaded())
        .map(move |first_id| Site { first_id, rows })
}

/// Tells, for each site, whether so many partitions overlap it on this key that the service will
/// rewrite it.
fn sites_reclustered(plan: &Plan, key: &Key, layout: &Layout) -> Vec<bool> {
    let routine = Routine::new(&plan.program, &key.tuple);
    let mut evaluator = routine.evaluator(&[]);
    let mut measure = |site: Site| key_extent(plan, &mut evaluator, site);
    let sites = sites(plan);
    let extents: Vec<KeyExtent> = sites.iter().map(|&site| measure(site)).collect();

    let depth_threshold = layout.policy.depth_threshold;
    let radius = depth_threshold.min(SITES);
    let partitions_per_site = plan.partitions_loaded / SITES;

    let is_reclustered = |(&site, extent): (&Site, &KeyExtent)| {
        if let Some(order) = &plan.sorted_by
            && is_in_existing_table(plan, site)
        {
            return !order.is(key);
        }

        // Partitions nearby are measured one by one. Further off, each site stands for many.
        let near = neighbourhood(plan, site, radius)
            .filter(|&neighbour| measure(neighbour).deepens(extent));
        let far = sites.iter().zip(&extents).filter(|(other, other_extent)| {
            let is_far = other.first_id.abs_diff(site.first_id) > radius * site.rows;
            is_far && other_extent.deepens(extent)
        });

        let depth = near.count() as u64 + far.count() as u64 * partitions_per_site;
        !extent.is_constant() && depth > depth_threshold
    };
    sites.iter().zip(&extents).map(is_reclustered).collect()
}

/// Estimates how many rows a layout has rewritten at least once by the end, given
/// [`chances_changed`].
pub fn rows_rewritten(plan: &Plan, layout: &Layout, chances_changed: &[f64]) -> u64 {
    let reclustered_by_key: Vec<Vec<bool>> = layout
        .clustering_keys()
        .map(|key| sites_reclustered(plan, key, layout))
        .collect();
    let is_any_changed = chances_changed.iter().any(|&chance| chance > LIKELY);

    let chance_rewritten = |(index, site): (usize, Site)| {
        let is_reclustered = reclustered_by_key.iter().any(|sites| sites[index]);
        let is_rewritten_anyway = if is_in_existing_table(plan, site) {
            // Sorting scatters the rows that a statement hits over every partition.
            plan.sorted_by.is_some() && is_any_changed
        } else {
            layout.sort_on_load.is_some()
        };

        if is_reclustered || is_rewritten_anyway {
            1.0
        } else {
            chances_changed[index]
        }
    };
    let share = mean(sites(plan).into_iter().enumerate().map(chance_rewritten));
    (share * plan.rows_loaded() as f64) as u64
}
