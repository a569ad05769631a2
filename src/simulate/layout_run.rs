//! Steps one layout through the run: its agenda, its maintenance and its queries, in time order.

use serde::{Deserialize, Serialize};

use super::accounts::{Accounts, LoadedRows};
use super::agenda::{Action, Agenda};
use super::changes::{DueStatement, Statements};
use super::commits::Commit;
use super::derived::{DerivedTables, WholeWrite};
use super::keys::{ClusteringKey, SortKey, are_same};
use super::ledger::Ledger;
use super::loads::LoadWriter;
use super::maintenance::MaintainedTable;
use super::queries::QueryLog;
use super::shared_writes::SharedWrites;
use super::timeline::{Phase, Snapshot, Timeline};
use super::{History, Observer, search};
use crate::checkpoint::{Archive, persist};
use crate::engine::{Engine, Piece, Rows, write};
use crate::formats::SavedPolicy;
use crate::plan::{Cadence, Effect, Layout, Plan};
use crate::{Progress, Result};

/// How far a layout's run has got.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    /// It has no table yet.
    Unstarted,
    /// It is between the start and the end of the plan's clock.
    Running,
    /// After the end, the policy does the work that it owes.
    Draining,
    /// It has no step left.
    Over,
}

/// One layout's run in progress: [`start`](Self::start) it, [`step`](Self::step) it until it
/// [is over](Self::is_over), and [`finish`](Self::finish) it.
///
/// It owns all that it changes, so several can run at once. Each step is lent an engine, which must
/// be the one that holds its rows.
pub struct LayoutRun<'a> {
    pub plan: &'a Plan,
    layout: &'a Layout,
    pub progress: &'a Progress,
    stage: Stage,
    agenda: Agenda<'a>,
    ledger: Ledger<'a>,
    table: MaintainedTable<'a>,
    /// The last write that set the table's order, which a derived table can inherit.
    last_sort: SortKey,
    loads: LoadWriter<'a>,
    statements: Statements<'a>,
    derived: DerivedTables<'a>,
    queries: QueryLog,
    timeline: Timeline,
    accounts: Accounts<'a>,
}

impl<'a> LayoutRun<'a> {
    /// A run that has yet to start. The ledger may be new, or one that another layout has filled.
    pub fn new(
        plan: &'a Plan,
        layout: &'a Layout,
        policy: Box<dyn SavedPolicy>,
        ledger: Ledger<'a>,
        progress: &'a Progress,
    ) -> Self {
        let agenda = Agenda::new(plan, layout);
        Self {
            plan,
            layout,
            progress,
            stage: Stage::Unstarted,
            timeline: Timeline::new(agenda.count_instants(), plan.partitions_loaded),
            agenda,
            ledger,
            table: MaintainedTable::new(plan, layout, policy),
            last_sort: SortKey::Existing,
            loads: LoadWriter::new(plan, layout),
            statements: Statements::new(plan, layout),
            derived: DerivedTables::new(plan, layout),
            queries: QueryLog::new(plan, layout),
            accounts: Accounts::new(plan, layout),
        }
    }

    /// Saves or restores every part.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            plan: _,
            layout: _,
            progress: _,
            stage,
            agenda,
            ledger,
            table,
            last_sort,
            loads,
            statements,
            derived,
            queries,
            timeline,
            accounts,
        } = self;
        persist!(archive, stage, last_sort, timeline, &mut queries.scans)?;
        agenda.persist(archive)?;
        ledger.persist(archive)?;
        table.persist(archive)?;
        loads.persist(archive)?;
        statements.persist(archive)?;
        derived.persist(archive)?;
        accounts.persist(archive)
    }

    pub fn has_started(&self) -> bool {
        self.stage != Stage::Unstarted
    }

    pub fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }

    /// Frees the run's rows, and gives its ledger, which saves the next layout from drawing again.
    pub fn into_ledger(self) -> Ledger<'a> {
        self.ledger
    }

    /// Takes the first step. `existing` is the existing table, as the shared writes give it.
    pub fn start(
        &mut self,
        engine: &mut dyn Engine,
        shared: &SharedWrites,
        mut existing: Vec<Piece>,
    ) -> Result<()> {
        assert!(!self.has_started() && shared.is_made());
        let start = self.plan.clock.start;
        self.loads
            .start(shared, &self.table.table().measure, &mut existing);

        let unbilled = self
            .table
            .format()
            .unbilled_at_start(self.plan, self.table.key());
        self.table
            .write(start, existing, self.plan.sorted_by.as_ref(), unbilled);
        self.note_unbilled(unbilled);
        self.accounts.note_existing(self.table.table().rows());

        // Derived tables exist from the start, so their first writing is not counted.
        for index in 0..self.layout.derived.len() {
            self.derive(engine, start, index)?;
        }
        self.stage = Stage::Running;
        self.snapshot(engine, start, Phase::Start)
    }

    /// Does the next thing. A checkpoint can fall between any two steps.
    pub fn step(
        &mut self,
        engine: &mut dyn Engine,
        shared: &SharedWrites,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        match self.stage {
            Stage::Running => {
                let next_action = self.agenda.next_time();
                let until = next_action.map_or(self.plan.clock.end, |time| time - 1);
                if self.step_between_actions(engine, until)? {
                    return Ok(());
                }
                match next_action {
                    Some(time) => self.act_all(engine, shared, time),
                    None => self.end(engine, observer),
                }
            }
            Stage::Draining => self.drain(engine),
            Stage::Unstarted | Stage::Over => unreachable!("only a run under way takes steps"),
        }
    }

    /// Works out the run's history, once it is over.
    pub fn finish(&mut self) -> Result<History> {
        assert!(self.is_over());
        let mut closed = self.accounts.close();

        // Search optimization cuts each scan of the main table down to the partitions that can match.
        let reads_main_table = |query: usize| self.derived.read_by(query).is_none();
        search::narrow(
            self.plan,
            &self.ledger,
            self.progress,
            &self.layout.searched,
            &mut self.queries.scans,
            reads_main_table,
        )?;
        closed.quantities.queries = self
            .queries
            .summaries(&self.ledger.draws, closed.settled_from);

        Ok(History {
            scans: std::mem::take(&mut self.queries.scans),
            quantities: closed.quantities,
            policy_warning: self.table.policy_warning(),
            is_starved: closed.is_starved,
        })
    }

    /// Takes the next step of maintenance, draw or snapshot that is due by `until`, and says
    /// whether there was one. At one instant, maintenance goes before queries.
    fn step_between_actions(&mut self, engine: &mut dyn Engine, until: i64) -> Result<bool> {
        let next_draw = self
            .queries
            .next_time(&self.ledger)
            .filter(|&time| time <= until);
        let latest = i128::from(next_draw.unwrap_or(until));
        let next_maintenance = self.table.next_step().filter(|&time| time <= latest);

        if let Some(time) = next_maintenance {
            self.maintain(engine, time as i64)?;
        } else if next_draw.is_some() {
            self.queries
                .run_next(&mut self.ledger, self.table.table(), &self.derived);
        } else if self.timeline.awaits_rest() {
            self.snapshot(engine, until, Phase::After)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Takes the step of maintenance that is due at `time`.
    fn maintain(&mut self, engine: &mut dyn Engine, time: i64) -> Result<()> {
        // Jobs may run ahead as far as the horizon, which is when rows may next be read.
        let work = self.table.step(engine, self.agenda.horizon().into())?;
        self.accounts.note_work(time, work);

        if self.table.has_caught_up() {
            // The policy may not yet have seen the writes of the last span.
            self.accounts.note_caught_up(time, self.table.unseen_span());
        }
        if self.timeline.awaits_rest() && self.table.is_at_rest() {
            self.snapshot(engine, time, Phase::After)?;
        }
        Ok(())
    }

    /// Takes every action of one instant.
    fn act_all(&mut self, engine: &mut dyn Engine, shared: &SharedWrites, time: i64) -> Result<()> {
        while let Some(action) = self.agenda.take_at(time) {
            match action {
                Action::Rekey { index } => self.rekey(time, ClusteringKey::Rekey(index)),
                Action::Suspend { will_resume } => {
                    self.table.set_suspended(time, true);
                    self.accounts.note_suspension(time, will_resume);
                }
                Action::Resume => {
                    self.table.set_suspended(time, false);
                    self.accounts.note_suspension(time, false);
                }
                Action::Load(commit) => self.load(engine, shared, &commit)?,
                Action::Statement { index, occurrence } => {
                    self.change(
                        engine,
                        DueStatement {
                            time,
                            index,
                            occurrence,
                        },
                    )?;
                }
                Action::Rebuild(cadence) => self.rebuild(engine, time, cadence)?,
                Action::Derive { index, cadence } => {
                    let written = self.derive(engine, time, index)?;
                    self.accounts.note_derived(time, cadence, written);
                }
            }
        }
        self.table.wake(time);

        // The timeline follows only some instants, with a snapshot now and one when maintenance rests.
        let is_followed = self.timeline.pass_instant();
        if is_followed {
            self.snapshot(engine, time, Phase::Before)?;
        }
        Ok(())
    }

    /// Changes the clustering key, unless the new one means the same as the old.
    fn rekey(&mut self, time: i64, key: ClusteringKey) {
        if are_same(self.table.key(), key.of(self.layout)) {
            return;
        }

        self.table.set_key(time, key);
        let rows = self.table.table().rows();
        self.note_unbilled(rows);
        self.accounts.note_new_key(time, rows);
    }

    /// Commits one load, or several that have been held.
    fn load(
        &mut self,
        engine: &mut dyn Engine,
        shared: &SharedWrites,
        commit: &Commit,
    ) -> Result<()> {
        let time = commit.release.time;
        let pieces = self.loads.write(commit, &self.table, shared, engine)?;
        self.add_loaded(time, pieces, commit.ids.end - commit.ids.start);

        for load in commit.loads(self.plan) {
            let loaded = LoadedRows {
                feed: load.feed(),
                cadence: load.cadence(),
                rows: load.rows(),
            };
            self.accounts.note_load(time, &loaded);
        }
        Ok(())
    }

    /// Adds the partitions of a load of so many rows, which are all unbilled.
    fn add_loaded(&mut self, time: i64, pieces: Vec<Piece>, rows: u64) {
        let key = self.layout.sort_on_load.as_ref();
        let rows_before = self.table.table().rows();
        self.table.write(time, pieces, key, rows);
        assert_eq!(
            self.table.table().rows(),
            rows_before + rows,
            "a load adds all its rows"
        );

        self.note_unbilled(rows);
        if key.is_some() {
            self.last_sort = SortKey::Load;
        }
    }

    /// Runs an update or a delete. If it is a reload, the deleted rows then come back as a load.
    fn change(&mut self, engine: &mut dyn Engine, due: DueStatement) -> Result<()> {
        let statement = &self.plan.statements[due.index];
        let cadence = statement.schedule.cadence(due.occurrence);
        let changed = self
            .statements
            .run(due, &mut self.table, &mut self.ledger, engine)?;
        self.accounts
            .note_change(due.time, cadence, due.index, &changed);
        let rows_updated = changed.rows_hit - changed.deleted.count();
        self.note_unbilled(rows_updated);

        if let Effect::Reload(writers) = statement.effect
            && changed.rows_hit > 0
        {
            let rows = changed.rows_hit;
            let pieces = self.write_whole(engine, changed.deleted, writers, SortKey::Load)?;
            let totals = &mut self.accounts.quantities.statements[due.index];
            totals.partitions_written += pieces.len() as u64;

            self.add_loaded(due.time, pieces, rows);
            let loaded = LoadedRows {
                feed: None,
                cadence,
                rows,
            };
            self.accounts.note_load(due.time, &loaded);
        }
        Ok(())
    }

    /// Writes the whole table again.
    fn rebuild(&mut self, engine: &mut dyn Engine, time: i64, cadence: Cadence) -> Result<()> {
        let rebuild = self.layout.rebuild.as_ref().expect("it is on the agenda");
        let replaced_bytes = self.table.table().bytes();
        let count = self.table.table().rows();
        let ids = self.table.table().ids();
        let unbilled = self.table.format().unbilled_in(&ids);

        let mut rows = self.table.remove(&ids);
        if !self.statements.have_run() {
            // Nothing has been changed or deleted, so the old copy's memory can go first.
            rows = Rows::fresh(0..count);
        }
        let pieces = self.write_whole(engine, rows, rebuild.writers, SortKey::Rebuild)?;
        self.table
            .write(time, pieces, rebuild.order_by.as_ref(), unbilled);
        assert_eq!(self.table.table().rows(), count, "a rebuild conserves rows");
        self.last_sort = SortKey::Rebuild;

        let written = WholeWrite {
            bytes: self.table.table().bytes(),
            replaced_bytes,
            is_sorted: rebuild.order_by.is_some(),
        };
        self.accounts.note_rebuild(time, cadence, written, count);
        Ok(())
    }

    /// The partitions that so many writers make of some rows, in the order of one kind of write.
    fn write_whole(
        &self,
        engine: &mut dyn Engine,
        rows: Rows,
        writers: u64,
        key: SortKey,
    ) -> Result<Vec<Piece>> {
        let order = self.plan.order(key.of(self.plan, self.layout));
        let measure = &self.table.table().measure;
        let writes = vec![write::Request { rows, writers }];
        Ok(write::whole(engine, writes, self.table.file_rows(), order, measure)?.remove(0))
    }

    /// Writes the layout's derived table of this index.
    fn derive(&mut self, engine: &mut dyn Engine, time: i64, index: usize) -> Result<WholeWrite> {
        let inherited = self.last_sort.of(self.plan, self.layout);
        self.derived
            .refresh(index, time, &self.table, inherited, engine)
    }

    /// Counts rows that Optima will charge for when it next rewrites them. Only under a key could it.
    fn note_unbilled(&mut self, rows: u64) {
        if self.table.key().is_some() {
            self.accounts.quantities.rows_billable += rows;
        }
    }

    /// Adds the table as it stands to the timeline.
    fn snapshot(&mut self, engine: &mut dyn Engine, time: i64, phase: Phase) -> Result<()> {
        let sample = self.plan.sample;
        let table = self.table.table_mut();
        let snapshot = Snapshot {
            time,
            phase,
            rows: sample.real(table.rows()),
            partitions: table.partition_count(),
            clustering: None,
            rows_rewritten: sample.real(self.accounts.quantities.rows_rewritten),
            usage: self.accounts.total(),
        };
        self.timeline.push(snapshot, table, engine)
    }

    /// Records the table at the end of the plan's clock, and shows it to the observer.
    fn end(&mut self, engine: &mut dyn Engine, observer: &mut dyn Observer) -> Result<()> {
        self.statements.check_sample_at_end()?;
        self.snapshot(engine, self.plan.clock.end, Phase::End)?;

        // The observer writes files, so the digest is worked out meanwhile.
        let layout = self.layout;
        let table = self.table.table();
        let levels = self.table.levels();
        let quantities = &mut self.accounts.quantities;
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| quantities.digest = table.digest(layout, &levels));
            observer.table_at_end(layout, table, &levels, engine)
        })?;

        quantities.rows = table.rows();
        quantities.partitions = table.partition_count();
        quantities.live_bytes = table.bytes();
        for derived in self.derived.tables() {
            quantities.live_bytes += derived.bytes();
        }
        self.stage = Stage::Draining;
        std::mem::take(&mut self.timeline).finish(quantities, engine)
    }

    /// Takes a step of maintenance past the end, if one is owed.
    fn drain(&mut self, engine: &mut dyn Engine) -> Result<()> {
        if self.table.owes_work() {
            // Nothing will read the rows again, so there is no horizon.
            let work = self.table.step(engine, i128::MAX)?;
            self.accounts.note_owed_work(work);
        } else {
            self.stage = Stage::Over;
        }
        Ok(())
    }
}
