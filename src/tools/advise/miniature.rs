//! A scale model of a scenario, on which a layout is priced in milliseconds.
//!
//! A run's time follows its partitions and its loads as much as its rows, so sampling rows is not
//! enough. The model has fewer, wider rows in fewer, larger partitions, written by fewer, larger
//! loads. Its bytes, and so its dollars, are those of the whole.

use super::proposal::Candidate;
use crate::plan::{Reach, Schedule, staging_seconds};
use crate::pricing::Bill;
use crate::{Device, Options, Plan, Result, run};

/// A feed keeps this many of its loads, if it has them.
const LEAST_LOADS: u64 = 48;
/// Held loads commit at least this many times.
const LEAST_BATCHES: f64 = 24.0;
/// A statement's filter may find one row in thousands, which a sparser sample would lose.
const ROWS_UNDER_STATEMENTS: u64 = 2048;
/// Up to this many rows, threads are better spent on a layout each than on one layout's sorts.
const SMALL_ROWS: u64 = 20_000_000;

/// How large a model may be.
#[derive(Clone, Copy)]
pub struct Size {
    pub partitions: u64,
    pub rows_per_partition: u64,
}

#[derive(Clone)]
pub struct Miniature<'a> {
    whole: &'a Plan,
    /// The real partitions that one stands for.
    pub shrink: u64,
    /// The loads of the busiest feed that one stands for.
    merge: u64,
    one_in: u64,
    overrides: Vec<String>,
}

impl<'a> Miniature<'a> {
    pub fn new(whole: &'a Plan, size: Size) -> Self {
        let shrink = (whole.rows_loaded() / whole.storage.capacity)
            .div_ceil(size.partitions)
            .max(1);
        let mut filters = whole.spec.update.iter().chain(&whole.spec.delete);
        let rows = match filters.any(|statement| statement.get_ref().filter.is_some()) {
            true => size.rows_per_partition.max(ROWS_UNDER_STATEMENTS),
            false => size.rows_per_partition,
        };
        let one_in = (whole.storage.capacity / rows).max(1);
        let mut model = Self {
            whole,
            shrink,
            merge: 1,
            one_in,
            overrides: Vec::new(),
        };
        model.scale(size);
        let is_to_scale = |small: Plan| {
            (small.rows_loaded() * shrink).abs_diff(whole.rows_loaded()) < whole.rows_loaded() / 10
        };
        // Fewer of a file's rows would be only its first ones.
        match whole.replayed.is_none()
            && whole
                .with(&[], model.overrides.clone())
                .is_ok_and(is_to_scale)
        {
            true => model,
            false => Self {
                shrink: 1,
                merge: 1,
                overrides: Vec::new(),
                ..model
            },
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        let sample = |own: &Self| own.one_in.min(own.whole.sparsest_sample());
        self.overrides == other.overrides && sample(self) == sample(other)
    }

    fn scale(&mut self, size: Size) {
        let (whole, file, shrink) = (self.whole, &self.whole.spec, self.shrink);
        let fewer = |count: u64| ((count + shrink / 2) / shrink).max(count.min(1));
        let wider = |bytes: f64| bytes * shrink as f64;
        let mut set = |path: String, value: &dyn std::fmt::Display| {
            self.overrides.push(format!("{path}={value}"));
        };
        let table = file.table.get_ref();
        let widths = [
            ("row_bytes", &table.row_bytes),
            ("unsorted_row_bytes", &table.unsorted_row_bytes),
        ];
        for (name, bytes) in widths
            .into_iter()
            .chain([("partition_size", &table.partition_size)])
        {
            bytes
                .iter()
                .for_each(|bytes| set(format!("table.{name}"), &wider(bytes.get_ref().0)));
        }
        if let Some((existing, load)) = file.existing.as_ref().zip(whole.existing()) {
            set("existing.rows".into(), &fewer(load.rows()));
            set("existing.writers".into(), &fewer(load.writers));
            let partitions = existing.get_ref().partitions.iter();
            partitions
                .for_each(|count| set("existing.partitions".into(), &fewer(count.get_ref().0)));
        }
        for (index, (load, feed)) in file.load.iter().zip(&whole.feeds).enumerate() {
            let (load, path) = (load.get_ref(), |field: &str| {
                format!("load.{index}.{field}")
            });
            let kept = (feed.in_run / shrink).clamp(LEAST_LOADS, size.partitions / 2);
            let merge = (feed.in_run / kept).max(1);
            self.merge = self.merge.max(merge);
            if merge > 1 {
                let span = |micros: f64| format!("{micros:.0} us");
                set(path("every"), &span(feed.period() * merge as f64));
                let more = feed.period() * (merge - 1) as f64;
                load.covers
                    .iter()
                    .for_each(|own| set(path("covers"), &span(own.get_ref().length() + more)));
            }
            load.rows
                .iter()
                .for_each(|rows| set(path("rows"), &fewer(rows.get_ref().0 * merge)));
            load.total_rows
                .iter()
                .for_each(|rows| set(path("total_rows"), &fewer(rows.get_ref().0)));
            set(
                path("writers"),
                &fewer(load.writers.0 * merge).min(load.writers.0),
            );
        }
        let paths = (0..file.delete.len()).map(|index| format!("delete.{index}.rows"));
        let paths = paths.chain((0..file.update.len()).map(|index| format!("update.{index}.rows")));
        for (path, statement) in paths.zip(&whole.statements) {
            if let Reach::Rows(rows) = statement.reach {
                set(path, &fewer(rows));
            }
        }
        for (index, query) in whole.queries.iter().enumerate() {
            set(
                format!("query.{index}.draws"),
                &query.draws.min(size.partitions / 2),
            );
        }
        set(
            "prices.search_billion_values".into(),
            &wider(file.prices.search_billion_values.mid),
        );
        set(
            "prices.search_bytes_value".into(),
            &wider(file.prices.search_bytes_value.mid),
        );
    }

    fn build(&self, candidates: &[&Candidate]) -> Result<Plan> {
        let small = self.whole.with(candidates, self.overrides.clone())?;
        let (mut overrides, clock) = (small.source.overrides.clone(), small.clock);
        for (index, layout) in small
            .spec
            .layout
            .iter()
            .map(|own| own.get_ref())
            .enumerate()
        {
            if let Some(period) = layout
                .batch_loads
                .as_ref()
                .map(|own| own.get_ref().length())
            {
                let most = period.max((clock.end - clock.start) as f64 / LEAST_BATCHES);
                let period = (period * self.merge as f64).min(most);
                overrides.push(format!("layout.{index}.batch_loads={period:.0} us"));
            }
            for (at, derived) in layout.derived.iter().enumerate() {
                let bytes = derived
                    .get_ref()
                    .row_bytes
                    .iter()
                    .map(|own| own.get_ref().0 * self.shrink as f64);
                overrides.extend(
                    bytes.map(|own| format!("layout.{index}.derived.{at}.row_bytes={own}")),
                );
            }
        }
        let staging: Vec<Vec<f64>> = small
            .layouts
            .iter()
            .map(|layout| self.staging(&small, layout.batches.as_ref()))
            .collect();
        let names: Vec<String> = small.layouts.iter().map(|own| own.name.clone()).collect();
        let small = small
            .rewritten(small.source.text.clone(), overrides)?
            .only(&names)?;
        let one_in = self.one_in.min(small.sparsest_sample());
        let mut small = small.clone().sample(one_in).unwrap_or(small);
        small.is_trial = true;
        for (layout, staging_seconds) in small.layouts.iter_mut().zip(staging) {
            layout.staging_seconds = staging_seconds;
            // Depth has no price, and takes as long to follow as the rest.
            layout.measure = None;
            layout.policy.tick = layout.policy.tick.saturating_mul(self.merge as i64);
            layout.policy.delay = layout.policy.delay.saturating_mul(self.merge as i64);
        }
        Ok(small)
    }

    /// For each feed of `small`: the least warehouse time of all the real loads that one stands for.
    fn staging(&self, small: &Plan, real_batches: Option<&Schedule>) -> Vec<f64> {
        let seconds = |(real, merged): (&Schedule, &Schedule)| {
            let loads = if real.period() > 0.0 {
                merged.period() / real.period()
            } else {
                1.0
            };
            loads * staging_seconds(real, real_batches)
        };
        self.whole
            .feeds
            .iter()
            .zip(&small.feeds)
            .map(seconds)
            .collect()
    }

    /// The twelve-month bill of each candidate. Those that run together share their generated rows.
    pub fn bills(&self, candidates: &[&Candidate], options: &Options) -> Result<Vec<Bill>> {
        let threads = options
            .threads
            .unwrap_or_else(rayon::current_num_threads)
            .max(1);
        let is_small = self.whole.rows_loaded() / self.shrink / self.one_in <= SMALL_ROWS;
        let groups = if is_small {
            threads.min(candidates.len())
        } else {
            candidates.len().min(1)
        };
        let options = Options {
            device: if is_small {
                Device::Cpu
            } else {
                options.device
            },
            threads: if is_small { Some(1) } else { options.threads },
            memory: options.memory,
            spill_dir: options.spill_dir.clone(),
            progress: options.progress.clone(),
            ..Options::default()
        };
        let price = |group: usize| {
            let own: Vec<&Candidate> = candidates
                .iter()
                .copied()
                .skip(group)
                .step_by(groups)
                .collect();
            let layouts = run(&self.build(&own)?, &options)?.summary.layouts;
            let bill = |candidate: &&Candidate| {
                let name = candidate.name(self.whole);
                layouts
                    .iter()
                    .find(|own| own.name == name)
                    .expect("it ran")
                    .twelve_months_by_line
            };
            Ok(own.iter().map(bill).collect())
        };
        let priced: Result<Vec<Vec<Bill>>> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..groups)
                .map(|group| scope.spawn(move || price(group)))
                .collect();
            let joined = workers.into_iter().map(|worker| worker.join());
            joined
                .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        let priced = priced?;
        Ok((0..candidates.len())
            .map(|at| priced[at % groups][at / groups])
            .collect())
    }
}
