//! Whether the user could really change to a layout, and how much change and risk that is.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Plan;
use crate::base::time::{SECOND, describe_period};
use crate::expr::sql::{self, Expr, REAL_SCALE, Type, fold_name};
use crate::plan::{DerivedTable, Key, Layout, is_same_key};
use crate::spec::{Edition, Loader, Materialization, TableKind};

/// The functions that a clustering key may call without making `COPY INTO` fail. Snowflake allows
/// more, but refuses `DATE_TRUNC`, `TRUNC`, `LEFT` and arithmetic. Casts go by their function here,
/// and `negate` is the sign of a literal.
const COPY_FUNCTIONS: [&str; 10] = [
    "to_date",
    "to_timestamp",
    "to_number",
    "to_double",
    "to_varchar",
    "to_boolean",
    "substr",
    "floor",
    "concat",
    "negate",
];

/// The change and risk of each step, in points. Only their order and rough size matter: one
/// statement, then an edit to a job, then new work in the path of every load, then an overwrite.
mod effort {
    pub const DATED_STEP: u32 = 1;
    pub const KEY_THAT_COPY_REFUSES: u32 = 1;
    pub const KEY: u32 = 2;
    pub const SEARCHED_COLUMN: u32 = 2;
    pub const EDITED_JOB: u32 = 3;
    pub const NEW_COPY: u32 = 6;
    pub const CHANGED_LOADS: u32 = 6;
    pub const OVERWRITE: u32 = 10;
    pub const SCHEDULED_OVERWRITE: u32 = 14;
}

/// Something that a layout needs, and that the scenario does not say the user can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// Sorting the table with `INSERT OVERWRITE`.
    Overwrite,
    /// Stopping or moving the job that rebuilds the table today, which is safe if it only sorts.
    StopSorting,
    /// Sorting the rows of each load.
    SortLoads,
    /// Holding loads back for this many seconds.
    Delay(u64),
    /// Enterprise Edition, for search optimization.
    Enterprise,
    /// Loads that do not use `COPY`, which fails on the key.
    NoCopy,
}

impl Need {
    /// What to write in the scenario to allow it.
    pub fn setting(self) -> String {
        match self {
            Self::Overwrite | Self::StopSorting => "advice.overwrite = true".to_owned(),
            Self::SortLoads => "advice.sort_loads = true".to_owned(),
            Self::Delay(seconds) => format!("advice.max_delay = \"{}\"", describe_seconds(seconds)),
            Self::Enterprise => "advice.edition = \"enterprise\"".to_owned(),
            Self::NoCopy => "via = \"insert\" in each load".to_owned(),
        }
    }

    /// What it asks of the user, as it follows "If you can".
    pub fn action(self) -> String {
        match self {
            Self::Overwrite => "overwrite the table".to_owned(),
            Self::StopSorting => "do without today's rebuild, as it only sorts".to_owned(),
            Self::SortLoads => "sort each load".to_owned(),
            Self::Delay(seconds) => format!("hold loads for {}", describe_seconds(seconds)),
            Self::Enterprise => "use Enterprise Edition".to_owned(),
            Self::NoCopy => "load without COPY or Snowpipe".to_owned(),
        }
    }
}

/// Such as `1 hour` or `5 minutes`.
fn describe_seconds(seconds: u64) -> String {
    let period = describe_period(seconds as f64 * SECOND as f64);
    if period.contains(' ') {
        period
    } else {
        format!("1 {period}")
    }
}

/// Why no setting of `[advice]` but `missing` could make a layout right for the table.
pub type Impossible = &'static str;

/// The step from today's layout to another.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub plan: &'a Plan,
    pub today: &'a Layout,
    pub to: &'a Layout,
}

fn expressions(key: &Key) -> Vec<Expr> {
    let terms = sql::parse_key(&key.sql).expect("the key was compiled");
    terms
        .into_iter()
        .map(|(_, expression)| expression)
        .collect()
}

/// Whether `key` keeps all the order that `start` gives, and perhaps adds to it.
fn starts_with(key: Option<&Key>, start: &Key) -> bool {
    key.is_some_and(|key| expressions(key).starts_with(&expressions(start)))
}

pub fn copy_accepts(key: &Key) -> bool {
    let is_refused = |part: &Expr| matches!(part, Expr::Call(name, _) if !COPY_FUNCTIONS.contains(&name.as_str()));
    !expressions(key)
        .iter()
        .any(|term| term.parts().any(is_refused))
}

/// Whether the column with this folded name is virtual, or is a path within one that is.
pub fn is_virtual(plan: &Plan, column: &str) -> bool {
    let listed = &plan.spec.table.get_ref().virtual_columns;
    let is_listed = |root: &str| listed.iter().any(|name| fold_name(&name.0) == root);
    sql::possible_columns(column).any(is_listed)
}

/// Whether search optimization takes this column. It takes no virtual column and no float, which is
/// simulated as a number with all the decimal places that there are.
pub fn can_be_searched(plan: &Plan, column: &str) -> bool {
    let floats = &plan.spec.table.get_ref().float_columns;
    let is_float = floats.iter().any(|name| fold_name(&name.0) == column)
        || plan.columns[column].value.ty == Type::Number(REAL_SCALE);
    !is_float && !is_virtual(plan, column)
}

/// Whether any load is a `COPY`, by itself or through Snowpipe.
pub fn loads_by_copy(plan: &Plan) -> bool {
    (0..plan.feeds.len()).any(|feed| plan.loader(feed) != Loader::Insert)
}

/// Why the table must never be overwritten, if there is a reason.
pub fn why_not_overwrite(plan: &Plan) -> Option<Impossible> {
    let table = plan.spec.table.get_ref();
    if table.policies {
        Some("an overwrite would store what the table's policies let it read, and lose the rest")
    } else if !table.virtual_columns.is_empty() {
        Some("a table with a virtual column cannot be overwritten with its own rows")
    } else if table.kind != TableKind::Standard {
        Some("this kind of table cannot be overwritten safely")
    } else {
        None
    }
}

impl Step<'_> {
    /// What the user would have to allow. It is empty if the layout can be advised as it is.
    pub fn needs(self) -> Result<BTreeSet<Need>, Impossible> {
        self.check_columns()?;
        self.check_derived_tables()?;
        self.check_dbt_table()?;
        if !self.plan.spec.advice.missing.is_empty() && !self.keeps_order() {
            return Err("it gives up today's order, which the missing queries may depend on");
        }

        let mut needs = BTreeSet::new();
        needs.extend(self.need_of_rebuild()?);
        needs.extend(self.need_of_sorted_loads()?);
        needs.extend(self.need_of_delay()?);
        let is_enterprise =
            self.plan.spec.advice.edition >= Edition::Enterprise || !self.today.searched.is_empty();
        if !self.to.searched.is_empty() && !is_enterprise {
            needs.insert(Need::Enterprise);
        }
        if self.sets_key_that_copy_refuses() && loads_by_copy(self.plan) {
            needs.insert(Need::NoCopy);
        }
        Ok(needs)
    }

    /// How much there is to change, and to go wrong. Today's layout has none.
    pub fn effort(self) -> u32 {
        let Self { today, to, .. } = self;
        let is_new_job = self.overwrites() && to.job().is_some();
        let changes = [
            (!is_same_key(today.last_key(), to.last_key()), effort::KEY),
            (
                self.sets_key_that_copy_refuses(),
                effort::KEY_THAT_COPY_REFUSES,
            ),
            (self.changes_load_order(), effort::CHANGED_LOADS),
            (
                today.batch_period() != to.batch_period(),
                effort::CHANGED_LOADS,
            ),
            (self.overwrites() && !is_new_job, effort::OVERWRITE),
            (is_new_job, effort::SCHEDULED_OVERWRITE),
            (self.edits_job(), effort::EDITED_JOB),
            (to.rekeys.len() > today.rekeys.len(), effort::DATED_STEP),
            (
                to.suspensions.len() > today.suspensions.len(),
                effort::DATED_STEP,
            ),
        ];
        let mut points = changes
            .iter()
            .filter(|(is_made, _)| *is_made)
            .map(|(_, cost)| cost)
            .sum();

        let searched_today = BTreeSet::from_iter(&today.searched);
        let searched_then = BTreeSet::from_iter(&to.searched);
        points += effort::SEARCHED_COLUMN * (&searched_today ^ &searched_then).len() as u32;
        for DerivedTable { view, write } in &to.derived {
            points += match today.derived_table(*view) {
                None => effort::NEW_COPY,
                Some(before) if before.is_like(write) => 0,
                Some(_) => effort::EDITED_JOB,
            };
        }
        points
    }

    /// Whether the table would be rewritten by a statement of ours, and not by a job that it has.
    pub fn overwrites(self) -> bool {
        let Some(rebuild) = &self.to.rebuild else {
            return false;
        };
        if rebuild.schedule.recurs {
            return self.today.job().is_none();
        }
        !self
            .today
            .rebuild
            .as_ref()
            .is_some_and(|planned| planned.is_like(rebuild))
    }

    /// Whether today's job is stopped, moved or given another order.
    fn edits_job(self) -> bool {
        let Some(job) = self.today.job() else {
            return false;
        };
        // dbt's `cluster_by` sets the key and the order in one line, which is counted as the key.
        let follows_key = self.is_dbt_table()
            && (self.today.cluster_by.is_some() || self.to.cluster_by.is_some())
            && is_same_key(self.to.rebuild_order(), self.to.cluster_by.as_ref());
        !follows_key && !self.to.job().is_some_and(|new| new.is_like(job))
    }

    pub fn is_dbt_table(self) -> bool {
        self.plan.spec.table.get_ref().dbt == Some(Materialization::Table)
    }

    pub fn changes_load_order(self) -> bool {
        !is_same_key(
            self.today.sort_on_load.as_ref(),
            self.to.sort_on_load.as_ref(),
        )
    }

    pub fn sets_key_that_copy_refuses(self) -> bool {
        let is_new = |key: &&Key| !self.today.clustering_keys().any(|old| old.is(key));
        !self.to.clustering_keys().filter(is_new).all(copy_accepts)
    }

    fn keeps_job_schedule(self) -> bool {
        let period = |layout: &Layout| layout.job().map(|job| job.schedule.period());
        period(self.today) == period(self.to)
    }

    fn need_of_rebuild(self) -> Result<Option<Need>, Impossible> {
        let may_overwrite = self.plan.spec.advice.overwrite;
        if let Some(job) = self.today.job().filter(|_| !self.keeps_job_schedule()) {
            if job.order_by.is_none() {
                return Err("a rebuild that does not sort is part of the pipeline, and must stay");
            }
            if !self.overwrites() {
                return Ok((!may_overwrite).then_some(Need::StopSorting));
            }
        }
        if !self.overwrites() {
            return Ok(None);
        }
        match why_not_overwrite(self.plan) {
            Some(reason) => Err(reason),
            None => Ok((!may_overwrite).then_some(Need::Overwrite)),
        }
    }

    /// Snowflake itself writes dynamic and event tables, so nobody has a load to change.
    fn check_loads_are_the_users(self) -> Result<(), Impossible> {
        match self.plan.spec.table.get_ref().kind {
            TableKind::Dynamic | TableKind::Event => {
                Err("Snowflake decides how this table is loaded")
            }
            _ => Ok(()),
        }
    }

    fn need_of_sorted_loads(self) -> Result<Option<Need>, Impossible> {
        if !self.changes_load_order() {
            return Ok(None);
        }
        self.check_loads_are_the_users()?;
        if self.plan.spec.advice.sort_loads || self.today.sort_on_load.is_some() {
            Ok(None)
        } else if self.plan.spec.table.get_ref().dbt.is_some() {
            Err("dbt does not sort an incremental write")
        } else {
            Ok(Some(Need::SortLoads))
        }
    }

    fn need_of_delay(self) -> Result<Option<Need>, Impossible> {
        let delay = self.to.batch_period().unwrap_or(0.0);
        if delay <= self.today.batch_period().unwrap_or(0.0) {
            return Ok(None);
        }
        self.check_loads_are_the_users()?;
        let seconds = (delay / SECOND as f64).ceil() as u64;
        Ok((delay > self.plan.spec.advice.max_delay.length()).then_some(Need::Delay(seconds)))
    }

    fn check_columns(self) -> Result<(), Impossible> {
        let mut key_columns = self.to.clustering_keys().flat_map(|key| &key.columns);
        if key_columns.any(|column| is_virtual(self.plan, column)) {
            return Err("a virtual column cannot be in a clustering key");
        }
        let mut added = self
            .to
            .searched
            .iter()
            .filter(|name| !self.today.searched.contains(name));
        if added.any(|column| !can_be_searched(self.plan, column)) {
            return Err("search optimization takes no FLOAT and no virtual column");
        }
        Ok(())
    }

    fn check_derived_tables(self) -> Result<(), Impossible> {
        let Self { today, to, .. } = self;
        if today
            .derived
            .iter()
            .any(|derived| to.derived_table(derived.view).is_none())
        {
            return Err("it drops a table that today's pipeline builds");
        }
        let adds_copy = to
            .derived
            .iter()
            .any(|derived| today.derived_table(derived.view).is_none());
        if adds_copy && self.plan.spec.table.get_ref().policies {
            return Err("a copy of the table would not have its policies");
        }
        Ok(())
    }

    /// dbt creates such a table again on every run, so nothing lasts but what the model says.
    fn check_dbt_table(self) -> Result<(), Impossible> {
        let Self { today, to, .. } = self;
        if !self.is_dbt_table() {
            return Ok(());
        }
        if !self.keeps_job_schedule() {
            return Err("dbt rebuilds a `table` model on every run");
        }
        if to.cluster_by.is_some() && !is_same_key(to.rebuild_order(), to.cluster_by.as_ref()) {
            return Err("dbt sorts a `table` model by its key");
        }
        let has_dated_steps = !to.rekeys.is_empty() || !to.suspensions.is_empty();
        if has_dated_steps || self.changes_load_order() || today.batch_period() != to.batch_period()
        {
            return Err("dbt writes a `table` model whole, with the key that the model has then");
        }
        Ok(())
    }

    /// Whether every query that prunes today still would: each means of keeping order stays, and
    /// nothing sorts the table another way. With no key at all, today's order is that of arrival.
    fn keeps_order(self) -> bool {
        let Self { plan, today, to } = self;
        let means = [
            (today.last_key(), to.last_key()),
            (today.sort_on_load.as_ref(), to.sort_on_load.as_ref()),
            (today.rebuild_order(), to.rebuild_order()),
        ];
        let keeps_means = means
            .iter()
            .all(|(old, new)| old.is_none_or(|old| starts_with(*new, old)));

        let order = today.orders().next().or(plan.sorted_by.as_ref());
        let disturbs = |key: &Key| {
            let is_todays = today.orders().any(|old| old.is(key));
            !is_todays && !order.is_some_and(|order| starts_with(Some(key), order))
        };
        let shuffles = self.overwrites() && to.rebuild_order().is_none();
        keeps_means && !to.orders().any(disturbs) && !shuffles
    }
}
