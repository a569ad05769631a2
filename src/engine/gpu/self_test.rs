//! Holds each newly compiled kernel to the CPU engine on a few rows, before any result depends on it.
//!
//! Shaders are generated for each scenario, and compiled by whatever driver the user has. No test
//! that is run beforehand can vouch for that.

use super::Gpu;
use super::kernels::RewriteKernels;
use super::measure::Measurer;
use super::tuning::{SOLO_ROWS, TILE_ROWS};
use crate::engine::{Engine, Job, Measure, Piece, Record, Rewrite, Rows, Setup, Tiers, cpu};
use crate::{Error, Progress, Result};

/// The rows of the two jobs. The first is sorted in tiles, and the second by one workgroup.
const JOB_ROWS: [u64; 2] = [SOLO_ROWS + TILE_ROWS / 2, TILE_ROWS / 2];
const PIECES_PER_JOB: u64 = 7;
/// The CPU engine's memory, which holds those jobs in the widest format.
const CPU_BYTES: u64 = 64 << 20;

impl Gpu {
    /// Fails unless the kernels of a rewrite give what the CPU engine does.
    pub(super) fn test_rewrite(&mut self, kernels: &RewriteKernels, how: Rewrite) -> Result<()> {
        let job_of = |rows: u64| {
            let rows = self.last_rows(rows);
            let capacity = rows.count().div_ceil(PIECES_PER_JOB);
            Job::stream(rows, capacity)
        };
        let jobs = JOB_ROWS.map(job_of).to_vec();

        let mut cpu = self.cpu_engine();
        let expected = sort_twice(jobs.clone(), how, |jobs| cpu.rewrite(jobs, how))?;
        let found = self
            .uncounted(|gpu| sort_twice(jobs, how, |jobs| gpu.rewrite_with(kernels, jobs, how)));
        compare(found, expected)
    }

    /// Fails unless a measuring kernel gives what the CPU engine does.
    pub(super) fn test_measure(
        &mut self,
        measurer: &Measurer,
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<()> {
        let rows = self.last_rows(JOB_ROWS[0]);
        let sets = std::slice::from_ref(&rows);
        let expected = self.cpu_engine().measure(sets, measure, uniforms)?;

        let spans: Vec<_> = rows.spans().iter().collect();
        let found = self.uncounted(|gpu| gpu.measure_with(measurer, &spans, measure, uniforms));
        compare(found, expected)
    }

    /// Up to so many fresh rows from the end of the table, where ids have the most bits.
    fn last_rows(&self, wanted: u64) -> Rows {
        let count = wanted.min(self.setup.rows).min(self.limits.job_rows);
        Rows::fresh(self.setup.rows - count..self.setup.rows)
    }

    fn cpu_engine(&self) -> Box<dyn Engine> {
        cpu::open(Setup {
            tiers: Tiers {
                resident_bytes: CPU_BYTES,
                ..self.setup.tiers.clone()
            },
            progress: Progress::default(),
            ..self.setup.clone()
        })
    }

    /// Does work that the engine's report leaves out.
    fn uncounted<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let counts = self.context.counts.borrow().clone();
        let result = work(self);
        self.context.counts.replace(counts);
        result
    }
}

/// Runs `jobs`, and then the first one again from its stored pieces, unless that would change its
/// rows twice. Gives the records of all the pieces.
fn sort_twice(
    jobs: Vec<Job>,
    how: Rewrite,
    mut rewrite: impl FnMut(Vec<Job>) -> Result<Vec<Piece>>,
) -> Result<Vec<Record>> {
    let sizes = jobs[0].sizes.clone();
    let mut pieces = rewrite(jobs)?;
    if how.change.is_empty() {
        let stored = pieces[..sizes.len()].iter().rev();
        let rows = stored.map(|piece| piece.rows.clone()).collect();
        pieces.extend(rewrite(vec![Job { rows, sizes }])?);
    }
    Ok(pieces.into_iter().map(|piece| piece.record).collect())
}

fn compare(found: Result<Vec<Record>>, expected: Vec<Record>) -> Result<()> {
    let cause = match found {
        Ok(records) if records == expected => return Ok(()),
        Ok(_) => "its answers differ from the CPU's".to_owned(),
        Err(Error::Device(cause)) => cause,
        Err(other) => return Err(other),
    };
    Err(Error::Device(format!("in a self-test, {cause}")))
}
