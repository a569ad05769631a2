//! A scale model of a scenario, on which a layout is priced in milliseconds.
//!
//! A run's time follows its partitions and its loads as much as its rows, so sampling rows is not
//! enough. The model has fewer, wider rows in fewer, larger partitions, written by fewer, larger
//! loads. Its bytes, and so its dollars, are those of the whole.

use std::collections::HashMap;

use super::{Layout, Plan, Reach, Schedule};
use crate::Result;
use crate::spec::{
    self, AtLeastOne, Count, Delay, Estimate, Interval, Period, PolicyFields, Spanned, Spec,
};

/// A feed keeps this many of its loads, if it has them.
const LEAST_LOADS: u64 = 48;
/// Held loads commit at least this many times.
const LEAST_BATCHES: f64 = 24.0;
/// A statement's filter may find one row in thousands, which a sparser sample would lose.
const ROWS_UNDER_STATEMENTS: u64 = 2048;
/// A model's rows must stand for the real ones to within one part in this many.
const ROWS_WITHIN_ONE_IN: u64 = 10;

/// How large a model may be.
#[derive(Clone, Copy)]
pub struct ModelSize {
    pub partitions: u64,
    pub rows_per_partition: u64,
}

impl ModelSize {
    /// Gives the most loads of one feed, and the most draws of one query, that a model aims for.
    fn most_events(self) -> u64 {
        self.partitions / 2
    }
}

/// A scenario's table and workload, scaled down. It makes a plan for any layouts that it is given.
#[derive(Clone)]
pub struct ScaleModel<'a> {
    whole: &'a Plan,
    /// The scenario at the model's scale. It is `None` if the scenario cannot be scaled, and then
    /// the model only samples its rows.
    scaled: Option<Spec>,
    /// How many real partitions one of the model's stands for.
    pub shrink: u64,
    /// How many real loads of the busiest feed one of the model's stands for.
    merge: u64,
    /// The model also simulates only one row in this many of each partition, if it can.
    one_in: u64,
}

impl<'a> ScaleModel<'a> {
    /// Makes a model of `whole`, which must not be a sample, of about the given size.
    pub fn new(whole: &'a Plan, size: ModelSize) -> Self {
        debug_assert!(whole.whole.is_none(), "a model is made of the whole");
        let mut rows_per_partition = size.rows_per_partition;
        let mut statements = whole.spec.update.iter().chain(&whole.spec.delete);
        if statements.any(|statement| statement.filter.is_some()) {
            rows_per_partition = rows_per_partition.max(ROWS_UNDER_STATEMENTS);
        }
        let unscaled = Self {
            whole,
            scaled: None,
            shrink: 1,
            merge: 1,
            one_in: (whole.storage.capacity / rows_per_partition).max(1),
        };
        // Fewer of a file's rows would be only its first ones.
        if whole.replayed.is_some() {
            return unscaled;
        }

        let full_partitions = whole.rows_loaded() / whole.storage.capacity;
        let shrink = full_partitions.div_ceil(size.partitions).max(1);
        let scaling = Scaling {
            whole,
            size,
            shrink,
        };
        let scaled = scaling.spec();
        if !scaling.keeps_the_bytes(&scaled) {
            return unscaled;
        }

        let merges = whole.feeds.iter().map(|feed| scaling.merge_of(feed));
        Self {
            scaled: Some(scaled),
            shrink,
            merge: merges.max().unwrap_or(1),
            ..unscaled
        }
    }

    /// Whether two models of one scenario would give the same plans.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let sparsest = self.whole.sparsest_sample();
        self.scaled == other.scaled && self.one_in.min(sparsest) == other.one_in.min(sparsest)
    }

    /// Gives about how many rows the model simulates.
    pub fn rows(&self) -> u64 {
        self.whole.rows_loaded() / self.shrink / self.one_in
    }

    /// Makes a trial of `layouts`, which are written for the real table. Only those with the given
    /// `names` run; the others may define a derived table that a query reads.
    pub fn plan(&self, layouts: &[Spanned<spec::Layout>], names: &[String]) -> Result<Plan> {
        let mut spec = self.scaled.clone().unwrap_or_else(|| self.whole.to_spec());
        spec.layout = layouts.to_vec();
        for layout in &mut spec.layout {
            self.scale_layout(layout, spec.policy);
        }
        let small = self.whole.compile_trial(spec)?;

        let mut real_batch_periods = HashMap::new();
        for (name, layout) in small.layout_names().into_iter().zip(layouts) {
            if let Some(period) = &layout.batch_loads {
                real_batch_periods.insert(name, period.length());
            }
        }

        let small = small.only(names)?;
        let one_in = self.one_in.min(small.sparsest_sample());
        let sampled = small.clone().sample(one_in).unwrap_or(small);

        // Two things that a model needs cannot be written in a scenario.
        let for_pricing = |layout: &Layout| {
            let batch_period = real_batch_periods.get(&layout.name).copied();
            Layout {
                staging_seconds: self.staging_seconds(&sampled.feeds, batch_period),
                // Depth has no price, and takes as long to follow as the rest.
                measure: None,
                ..layout.clone()
            }
        };
        let layouts = sampled.layouts.iter().map(for_pricing).collect();
        Ok(Plan { layouts, ..sampled }.into_trial())
    }

    /// Slows a layout's batches and its service as much as the loads were slowed, and widens the
    /// rows of its derived tables. `shared` is the scenario's `[policy]`.
    fn scale_layout(&self, layout: &mut spec::Layout, shared: PolicyFields) {
        if let Some(batch_period) = &mut layout.batch_loads {
            let real = batch_period.length();
            let clock = self.whole.clock;
            let longest = real.max((clock.end - clock.start) as f64 / LEAST_BATCHES);
            **batch_period = Period::rounded((real * self.merge as f64).min(longest));
        }

        let real = self
            .whole
            .rules
            .default_service()
            .with(shared)
            .with(layout.policy);
        let slower = |micros: i64| micros.saturating_mul(self.merge as i64);
        layout.policy.tick = Some(Interval(slower(real.tick)));
        layout.policy.delay = Some(Delay(Period::micros(slower(real.delay))));

        for derived in &mut layout.derived {
            if let Some(row_bytes) = &mut derived.row_bytes {
                row_bytes.0 *= self.shrink as f64;
            }
        }
    }

    /// Gives, for each of the model's feeds, the least warehouse time that is billed to stage all
    /// the real loads that one of its loads stands for. `batch_period` is the real one.
    fn staging_seconds(&self, merged_feeds: &[Schedule], batch_period: Option<f64>) -> Vec<f64> {
        let mut seconds = Vec::new();
        for (real, merged) in self.whole.feeds.iter().zip(merged_feeds) {
            let loads = if real.period() > 0.0 {
                merged.period() / real.period()
            } else {
                1.0
            };
            let per_load = self
                .whole
                .rules
                .staging_seconds(real.period(), batch_period);
            seconds.push(loads * per_load);
        }
        seconds
    }
}

/// Scales the fields of a scenario other than its layouts.
struct Scaling<'a> {
    whole: &'a Plan,
    size: ModelSize,
    /// How many real rows one of the model's stands for.
    shrink: u64,
}

impl Scaling<'_> {
    /// Gives the scenario with fewer, wider rows.
    fn spec(&self) -> Spec {
        let mut spec = self.whole.to_spec();
        self.scale_table(&mut spec);
        for (load, feed) in spec.load.iter_mut().zip(&self.whole.feeds) {
            self.scale_load(load, feed);
        }

        let statements = spec.delete.iter_mut().chain(&mut spec.update);
        for (statement, compiled) in statements.zip(&self.whole.statements) {
            if let Reach::Rows(rows) = compiled.reach {
                statement.rows = Some(Count(self.fewer(rows)).into());
            }
        }
        for query in &mut spec.query {
            query.draws.0 = query.draws.0.min(self.size.most_events());
        }

        // Search optimization is priced by the value, and the model has fewer values.
        let prices = &mut spec.prices;
        for price in [
            &mut prices.search_billion_values,
            &mut prices.search_bytes_value,
        ] {
            *price = Estimate::exactly(price.mid * self.shrink as f64);
        }
        spec
    }

    /// Widens the rows and the partitions, and thins the rows that the table starts with.
    fn scale_table(&self, spec: &mut Spec) {
        // The default size of a partition must grow too, so this starts from the compiled table.
        spec.table = self.whole.spec.table.clone();
        let table = spec.table.get_mut();
        let sizes = [
            &mut table.row_bytes,
            &mut table.unsorted_row_bytes,
            &mut table.partition_size,
        ];
        for bytes in sizes.into_iter().flatten() {
            bytes.0 *= self.shrink as f64;
        }

        if let Some(existing) = &mut spec.existing
            && let Some(load) = self.whole.loads.existing()
        {
            existing.rows = Some(Count(self.fewer(load.rows())).into());
            existing.writers = AtLeastOne(self.fewer(load.writers()));
            if let Some(partitions) = &mut existing.partitions {
                partitions.0 = self.fewer(partitions.0);
            }
        }
    }

    /// Merges the firings of a feed into fewer, and thins their rows.
    fn scale_load(&self, load: &mut spec::Load, feed: &Schedule) {
        let merge = self.merge_of(feed);
        if merge > 1 {
            load.every = Some(Period::rounded(feed.period() * merge as f64).into());
            if let Some(covers) = &mut load.covers {
                let earlier_firings = feed.period() * (merge - 1) as f64;
                **covers = Period::rounded(covers.length() + earlier_firings);
            }
        }

        if let Some(rows) = &mut load.rows {
            rows.0 = self.fewer(rows.0 * merge);
        }
        if let Some(total_rows) = &mut load.total_rows {
            total_rows.0 = self.fewer(total_rows.0);
        }
        load.writers.0 = self.fewer(load.writers.0 * merge).min(load.writers.0);
    }

    /// Gives how many of a feed's real loads become one.
    fn merge_of(&self, feed: &Schedule) -> u64 {
        let kept = (feed.in_run / self.shrink).clamp(LEAST_LOADS, self.size.most_events());
        (feed.in_run / kept).max(1)
    }

    /// Divides a count by the shrink, to the nearest, but never down to zero.
    fn fewer(&self, count: u64) -> u64 {
        ((count + self.shrink / 2) / self.shrink).max(count.min(1))
    }

    /// Whether the `scaled` scenario compiles and has about as many bytes as the real one. It has
    /// too many if its loads were so small that they were rounded up to a row.
    fn keeps_the_bytes(&self, scaled: &Spec) -> bool {
        let Ok(small) = self.whole.compile_trial(scaled.clone()) else {
            return false;
        };
        let real_rows = self.whole.rows_loaded();
        (small.rows_loaded() * self.shrink).abs_diff(real_rows) < real_rows / ROWS_WITHIN_ONE_IN
    }
}
