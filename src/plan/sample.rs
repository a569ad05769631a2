//! Thins a scenario: a partition keeps a share of its rows, and each stands for many.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Key, Layout, Plan};
use crate::expr::program::{Binary, Interval, Node, Program, stream};
use crate::{Error, Result};

/// With fewer rows than this, a partition's bounds say little.
const LEAST_CAPACITY: u64 = 8;
/// However sparse a sample is, a full partition keeps this many rows, so that it has a range.
const LEAST_KEPT: u64 = 2;
/// The error in a figure that a sampled run must own up to.
pub const TOLERANCE: f64 = 0.05;

/// The share of a scenario's rows that is simulated: `kept` rows `of` every so many.
///
/// The two are the rows of a full partition in the sample and in reality, so that a full partition
/// stays exactly one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// The sparseness that was asked for, which `of / kept` is close to.
    one_in: u64,
    kept: u64,
    of: u64,
}

impl Sample {
    /// The sample that keeps every row.
    pub const ALL: Self = Self {
        one_in: 1,
        kept: 1,
        of: 1,
    };

    /// Makes the sample of about one row in `one_in`, for partitions that hold `capacity` rows.
    fn new(one_in: u64, capacity: u64) -> Self {
        let nearest = capacity.saturating_add(one_in / 2) / one_in;
        Self {
            one_in,
            kept: nearest.max(LEAST_KEPT).min(capacity),
            of: capacity,
        }
    }

    /// Gives the number after `--sample`, or `None` if every row is kept.
    pub fn asked(self) -> Option<u64> {
        (self.one_in > 1).then_some(self.one_in)
    }

    /// Whether it keeps every row.
    pub fn keeps_all(self) -> bool {
        self.kept == self.of
    }

    /// Gives how many real rows a simulated one stands for.
    pub fn weight(self) -> f64 {
        self.of as f64 / self.kept as f64
    }

    /// Gives how many of so many real `rows` are kept, rounded down.
    pub fn thin(self, rows: u64) -> u64 {
        if self.keeps_all() {
            return rows;
        }
        (u128::from(rows) * u128::from(self.kept) / u128::from(self.of)) as u64
    }

    /// Gives how many real rows so many simulated `rows` stand for, rounded up.
    pub fn real(self, rows: u64) -> u64 {
        (u128::from(rows) * u128::from(self.of)).div_ceil(self.kept.into()) as u64
    }

    /// Adds to `program` the id of a random one of the real rows that row `id` stands for.
    pub fn real_id(self, program: &mut Program, id: Node) -> Node {
        if self.keeps_all() {
            return id;
        }

        // The weight has a whole part, and a fraction that is held in 64 bits.
        let whole = (self.of / self.kept) as i64;
        let fraction = (u128::from(self.of % self.kept) << 64) / u128::from(self.kept);
        let stride = program.constant(whole);
        let real_rows = self.real(program.range(id).high as u64 + 1);

        let by_whole = program.with(Binary::Mul, id, whole);
        let by_fraction = program.with(Binary::MulHigh64, id, fraction as i64);
        let offset = program.draw_below(stream(0, "sample"), id, stride);
        let first = program.binary(Binary::Add, by_whole, by_fraction);
        let chosen = program.binary(Binary::Add, first, offset);
        program.assume(chosen, Interval::new(0, real_rows as i64 - 1))
    }

    /// Gives the chance that a statement which hits `fraction` of the real rows hits at least one
    /// of those that a simulated row stands for.
    pub fn any_hit(self, fraction: f64) -> f64 {
        -libm::expm1(self.weight() * libm::log1p(-fraction.min(1.0)))
    }
}

impl Plan {
    /// Simulates one row in `one_in`, in as many partitions as before, and scales the results back.
    pub fn sample(self, one_in: u64) -> Result<Self> {
        if one_in <= 1 {
            return Ok(self.whole.clone().map_or(self, Arc::unwrap_or_clone));
        }

        let whole = self.whole();
        let most = whole.sparsest_sample();
        if one_in > most {
            return Err(Error::Refused(format!(
                "--sample {one_in} leaves too few rows in a partition or a load; this scenario takes up to --sample {most}"
            )));
        }
        whole.thinned(one_in)
    }

    /// Gives the plan with all its rows, which is this one unless it is a sample.
    pub(crate) fn whole(&self) -> &Self {
        self.whole.as_deref().unwrap_or(self)
    }

    /// Makes a trial that is so many times `sparser`, to judge this sample's error by. A plan that
    /// has all its rows, or is itself a trial, needs none.
    pub(crate) fn trial(&self, sparser: u64) -> Result<Option<Self>> {
        let Some(one_in) = self.sample.asked().filter(|_| !self.is_trial) else {
            return Ok(None);
        };
        Ok(Some(self.whole().thinned(one_in * sparser)?.into_trial()))
    }

    /// Makes a sample of this whole plan, however few rows that leaves.
    fn thinned(&self, one_in: u64) -> Result<Self> {
        debug_assert!(self.whole.is_none(), "a sample is taken of the whole");
        let sample = Sample::new(one_in, self.storage.capacity);
        Ok(Self {
            whole: Some(Arc::new(self.clone())),
            ..self.redrawn(self.spec.seed, sample)?
        })
    }

    /// Gives the greatest `--sample` in which a full partition of any table keeps enough rows, and
    /// nearly every partition that is loaded keeps one.
    pub(crate) fn sparsest_sample(&self) -> u64 {
        let writes = self.layouts.iter().flat_map(Layout::writes);
        let capacities = writes.map(|write| write.storage.capacity);
        let least_capacity = capacities.fold(self.storage.capacity, u64::min);
        (least_capacity / LEAST_CAPACITY)
            .min(self.smallest_write_that_matters())
            .max(1)
    }

    /// Gives the fewest rows that one writer of a load writes. It passes over the smallest loads,
    /// while they have no more than [`TOLERANCE`] of the partitions between them.
    fn smallest_write_that_matters(&self) -> u64 {
        let mut partitions_by_size: BTreeMap<u64, u64> = BTreeMap::new();
        for alike in self.loads.sizes() {
            let rows_per_writer = alike.rows.div_ceil(alike.writers);
            let partitions = partitions_by_size.entry(rows_per_writer).or_default();
            *partitions += alike.partitions(self.storage.capacity);
        }

        let mut spare = (TOLERANCE * self.partitions_loaded as f64) as u64;
        for (rows_per_writer, partitions) in partitions_by_size {
            if partitions > spare {
                return rows_per_writer;
            }
            spare -= partitions;
        }
        u64::MAX
    }

    /// Warns if `sample` would hide that neighbouring partitions share a value of `key`, which
    /// makes them overlap.
    pub(super) fn hidden_ties(&self, key: &Key, sample: Sample) -> Option<String> {
        // The share of neighbours that overlap, if so many other rows have each row's value.
        let shared = |others_alike: f64| 1.0 - 1.0 / ((1.0 + others_alike) * (1.0 + others_alike));
        let others_alike = self.others_alike(key);
        let hidden = shared(others_alike) - shared(others_alike / sample.weight());

        (hidden > TOLERANCE).then(|| {
            format!(
                "values of the key ({}) repeat too rarely for this sample to see neighbours share one, so depth may read \
                 up to 1 too low. Use a smaller --sample",
                key.sql
            )
        })
    }
}
