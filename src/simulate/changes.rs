//! Updates and deletes: which partitions a firing touches, and the writing of their replacements.
//!
//! A row *matches* a statement if it passes its filter, and is *hit* if its hash also falls under
//! the firing's fraction.

use serde::{Deserialize, Serialize};

use super::ledger::{Firing, Ledger};
use super::maintenance::MaintainedTable;
use super::matching::Matcher;
use crate::checkpoint::{Archive, persist};
use crate::engine::{Engine, Job, Rewrite, Rows, write};
use crate::expr::program::lanes::Routine;
use crate::formats::policy::Volume;
use crate::formats::{Change, ChangeGroup, ChangePlan, Touched};
use crate::plan::{Effect, Layout, Plan, Reach, Sample, Statement, uniforms};
use crate::table::{PartitionId, Scan};
use crate::{Error, Result};

/// Before the end, a sample is judged only once a statement has matched in this many partitions.
const PARTITIONS_TO_JUDGE_BY: u64 = 100;
/// A sample is too sparse if more than one in this many of those had only a single match.
const PARTITIONS_PER_SINGLE: u64 = 10;

/// How often a statement has matched rows of a sample, over all its firings.
#[derive(Clone, Default, Serialize, Deserialize)]
struct SampleMatches {
    /// The partitions in which it matched any row.
    partitions: u64,
    /// Those in which it matched exactly one.
    singles: u64,
}

impl SampleMatches {
    /// Counts a partition with so many matches.
    fn note(&mut self, matches: u64) {
        self.partitions += u64::from(matches > 0);
        self.singles += u64::from(matches == 1);
    }

    /// By Good and Turing's argument, many seen once means many not seen at all.
    fn misses_many(&self) -> bool {
        PARTITIONS_PER_SINGLE * self.singles > self.partitions
    }
}

/// The number that a row's hash must be below for a `fraction` of the rows to be hit.
fn threshold(fraction: f64) -> i64 {
    i64::MIN.wrapping_add_unsigned((fraction * u64::MAX as f64) as u64)
}

/// One firing of a statement, as the agenda gives it.
#[derive(Clone, Copy)]
pub struct DueStatement {
    pub time: i64,
    /// An index into the plan's statements.
    pub index: usize,
    /// Which of its firings this is, counting from 1.
    pub occurrence: u64,
}

/// What one firing did.
pub struct Changed {
    /// What it read to find its rows.
    pub scan: Scan,
    /// The rows of the partitions that it replaced.
    pub replaced: Volume,
    pub rows_hit: u64,
    /// The rows that it deleted, which a reload will write again.
    pub deleted: Rows,
    pub partitions_written: u64,
}

/// Runs the plan's statements on one layout.
pub struct Statements<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    /// How many firings, of all statements, this layout has run.
    firings_run: usize,
    /// One for each statement.
    sample_matches: Vec<SampleMatches>,
}

impl<'a> Statements<'a> {
    pub fn new(plan: &'a Plan, layout: &'a Layout) -> Self {
        Self {
            plan,
            layout,
            firings_run: 0,
            sample_matches: vec![SampleMatches::default(); plan.statements.len()],
        }
    }

    /// Saves or restores its counts.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            plan: _,
            layout: _,
            firings_run,
            sample_matches,
        } = self;
        persist!(archive, firings_run, sample_matches)
    }

    /// Whether any statement has run yet.
    pub fn have_run(&self) -> bool {
        self.firings_run > 0
    }

    /// Runs a firing, and replaces the partitions that it touches as the table's format decides.
    pub fn run(
        &mut self,
        due: DueStatement,
        table: &mut MaintainedTable,
        ledger: &mut Ledger,
        engine: &mut dyn Engine,
    ) -> Result<Changed> {
        let plan = self.plan;
        let statement = &plan.statements[due.index];
        let mut matcher = Matcher {
            plan,
            table: table.table(),
            engine,
        };
        let firing = self.next_firing(due, ledger, &mut matcher)?;
        let touched = self.touched(firing, &mut matcher)?;

        let scan_test = Routine::new(&plan.program, &[statement.scans]);
        let ids: Vec<PartitionId> = touched.iter().map(|touched| touched.file).collect();
        let mut changed = Changed {
            scan: table.table().scan(&scan_test, &firing.uniforms),
            replaced: table.volume_of(&ids),
            rows_hit: touched.iter().map(|touched| touched.hits).sum(),
            deleted: Rows::default(),
            partitions_written: 0,
        };

        let change = Change {
            plan,
            statement,
            occurrence: due.occurrence,
            touched: &touched,
        };
        let mut planned = table.format().plan_change(table.table(), &change);
        let rows_before = table.table().rows();
        let jobs = take_jobs(&mut planned, table);
        // Only the partitions that are emptied still have their rows.
        changed.deleted = table.remove(&ids);

        let how = Rewrite {
            order: &statement.order,
            change: match &statement.effect {
                Effect::Update(lanes) => lanes,
                Effect::Delete | Effect::Reload(_) => &[],
            },
            measure: &table.table().measure,
            uniforms: &firing.uniforms,
        };
        let outputs = write::rewrite(engine, jobs, how)?;
        for (mut pieces, group) in outputs.into_iter().zip(&planned.groups) {
            if group.deleted > 0 {
                let last = pieces.pop().expect("deleted rows are cut off last");
                changed.deleted.append(last.rows);
            }
            changed.partitions_written += pieces.len() as u64;
            table.write(due.time, pieces, None, group.unbilled);
        }

        let rows_after = table.table().rows() + changed.deleted.count();
        assert_eq!(rows_after, rows_before, "each row is kept or deleted");
        Ok(changed)
    }

    /// Refuses a sample that was too sparse for any statement, now that all have run.
    pub fn check_sample_at_end(&self) -> Result<()> {
        self.check_sample(0)
    }

    /// The next firing, with its parameters and its fraction. The ledger has it already if an
    /// earlier layout has reached it.
    fn next_firing<'ledger>(
        &mut self,
        due: DueStatement,
        ledger: &'ledger mut Ledger,
        matcher: &mut Matcher,
    ) -> Result<&'ledger Firing> {
        if self.firings_run == ledger.firings.len() {
            let statement = &self.plan.statements[due.index];
            let mut firing = ledger.prepare(due.index, due.time, due.occurrence);
            firing.fraction = fraction_hit(statement, &firing.uniforms, matcher)?;
            firing.uniforms[uniforms::THRESHOLD] = threshold(firing.fraction);
            ledger.firings.push(firing);
        }

        let firing = &ledger.firings[self.firings_run];
        assert_eq!(
            firing.statement, due.index,
            "all layouts run the same firings"
        );
        self.firings_run += 1;
        Ok(firing)
    }

    /// The partitions that a firing touches, in the order written.
    fn touched(&mut self, firing: &Firing, matcher: &mut Matcher) -> Result<Vec<Touched>> {
        let statement = &self.plan.statements[firing.statement];
        let is_sampled = self.plan.sample != Sample::ALL;

        let mut ids = matcher.select(statement.may_match, &firing.uniforms);
        if is_sampled {
            ids = self.touched_in_whole_table(ids, firing, matcher)?;
        }

        let hits = matcher.count(&ids, statement.hit, &firing.uniforms)?;
        let candidates = ids.into_iter().zip(hits);
        Ok(candidates
            .map(|(file, hits)| Touched { file, hits })
            .filter(|touched| is_sampled || touched.hits > 0)
            .collect())
    }

    /// Those of a sample's partitions that stand for one with a real row that is hit, though no
    /// row of the sample may be.
    fn touched_in_whole_table(
        &mut self,
        ids: Vec<PartitionId>,
        firing: &Firing,
        matcher: &mut Matcher,
    ) -> Result<Vec<PartitionId>> {
        let statement = &self.plan.statements[firing.statement];
        for matches in matcher.count(&ids, statement.matches, &firing.uniforms)? {
            self.sample_matches[firing.statement].note(matches);
        }
        self.check_sample(PARTITIONS_TO_JUDGE_BY)?;

        // A sampled row stands for many, so it counts at the chance that any of those is hit.
        let mut widened = firing.uniforms.clone();
        widened[uniforms::THRESHOLD] = threshold(self.plan.sample.any_hit(firing.fraction));
        let near_hits = matcher.count(&ids, statement.hit, &widened)?;
        let candidates = ids.into_iter().zip(near_hits);
        Ok(candidates
            .filter(|&(_, hits)| hits > 0)
            .map(|(id, _)| id)
            .collect())
    }

    /// A sample cannot find the partitions of a filter that matches only a few rows in each. This
    /// refuses one, judging each statement that has matched in `enough` partitions.
    fn check_sample(&self, enough: u64) -> Result<()> {
        if self.plan.is_trial {
            return Ok(());
        }

        for (statement, seen) in self.plan.statements.iter().zip(&self.sample_matches) {
            if seen.partitions >= enough && seen.misses_many() {
                return Err(Error::Refused(format!(
                    "in layout `{}`, statement `{}` matches too few rows of this sample to tell which partitions it touches. \
                     Use a smaller --sample, or a wider `where` with `rows` or `fraction`",
                    self.layout.name, statement.name
                )));
            }
        }
        Ok(())
    }
}

/// The share of its matching rows that a firing hits.
fn fraction_hit(statement: &Statement, uniforms: &[i64], matcher: &mut Matcher) -> Result<f64> {
    match statement.reach {
        Reach::Fraction(fraction) => Ok(fraction),
        Reach::Rows(rows) => {
            let ids = matcher.select(statement.may_match, uniforms);
            let counts = matcher.count(&ids, statement.matches, uniforms)?;
            let matching = matcher.plan.sample.real(counts.iter().sum());
            Ok(rows as f64 / matching.max(1) as f64)
        }
    }
}

/// Takes the rows of each group out of the table, as a job for an engine. A statement's order puts
/// the rows that it deletes last, where they are cut off as one more piece.
fn take_jobs(planned: &mut ChangePlan, table: &mut MaintainedTable) -> Vec<Job> {
    let table = table.table_mut();
    let mut inputs = planned.rewritten.iter();
    let job = |group: &mut ChangeGroup| {
        let files = inputs.by_ref().take(group.inputs);
        let rows = files.map(|&id| table.take_rows(id)).collect();

        let mut sizes = std::mem::take(&mut group.sizes);
        if group.deleted > 0 {
            sizes.push(group.deleted);
        }
        Job { rows, sizes }
    };
    planned.groups.iter_mut().map(job).collect()
}
