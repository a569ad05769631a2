//! Compiles layouts. A layout is one way to keep the table, and a run compares several of them.

use indexmap::IndexSet;

use super::columns::find_column;
use super::keys::{Key, is_same_key};
use super::queries::View;
use super::schedule::{Schedule, When};
use super::{Context, Storage};
use crate::expr::sql::fold_name;
use crate::spec::settings::{Budget, Service, ServiceSettings};
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::KeyText;
use crate::spec::{Spec, sections};

/// A compiled `[[layout]]`: how the table is clustered, sorted, rebuilt, indexed and copied.
#[derive(Clone, Debug)]
pub struct Layout {
    pub name: String,
    /// Which clustering service keeps the table.
    pub service: Service,
    /// The settings of that service.
    pub policy: ServiceSettings,
    /// The limits that the layout must keep to.
    pub budget: Budget,
    /// The clustering key at the start of the run.
    pub cluster_by: Option<Key>,
    /// The changes of clustering key, in time order.
    pub rekeys: Vec<Rekey>,
    /// The spans in which clustering is paused. They are in time order, and do not overlap.
    pub suspensions: Vec<Suspension>,
    /// The key that each load is sorted by as it is written.
    pub sort_on_load: Option<Key>,
    /// When loads are committed, if they are held back and written together.
    pub batches: Option<Schedule>,
    /// For each feed, the least warehouse time that one load takes if it goes through a staging
    /// table.
    pub staging_seconds: Vec<f64>,
    /// How the whole table is written again, if it ever is.
    pub rebuild: Option<Write>,
    /// Whether a clone keeps the rows from before each rebuild.
    pub keeps_clone: bool,
    /// The folded names of the columns that have search optimization.
    pub searched: Vec<String>,
    /// The tables that are derived from this one.
    pub derived: Vec<DerivedTable>,
    /// The key that clustering depth is reported on.
    pub measure: Option<Key>,
}

/// A change of clustering key during the run.
#[derive(Clone, Debug)]
pub struct Rekey {
    /// The instant of the change.
    pub time: i64,
    /// The new key. `None` drops the key.
    pub key: Option<Key>,
}

/// A span of time in which clustering is paused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Suspension {
    /// The instant at which it is paused.
    pub from: i64,
    /// The instant at which it resumes, if it ever does.
    pub until: Option<i64>,
}

/// A table that a layout derives from the main one.
#[derive(Clone, Debug)]
pub struct DerivedTable {
    /// The index of the [`View`] that says which rows it holds.
    pub view: usize,
    pub write: Write,
}

/// How a table is written whole, on a schedule. This describes a rebuild or a derived table.
#[derive(Clone, Debug)]
pub struct Write {
    pub schedule: Schedule,
    pub order_by: Option<Key>,
    /// How many files or threads write at once.
    pub writers: u64,
    /// The sizes of the rows and partitions that it writes.
    pub storage: Storage,
}

impl Write {
    /// Whether it writes as often as `other`, and in the same order.
    pub fn is_like(&self, other: &Self) -> bool {
        self.schedule.period() == other.schedule.period()
            && is_same_key(self.order_by.as_ref(), other.order_by.as_ref())
    }
}

impl Layout {
    /// Gives the clustering key that it has at the end of the run.
    pub fn last_key(&self) -> Option<&Key> {
        match self.rekeys.last() {
            Some(rekey) => rekey.key.as_ref(),
            None => self.cluster_by.as_ref(),
        }
    }

    /// Lists every key that the table is clustered by during the run, in time order.
    pub fn clustering_keys(&self) -> impl DoubleEndedIterator<Item = &Key> {
        let later_keys = self.rekeys.iter().flat_map(|rekey| &rekey.key);
        self.cluster_by.iter().chain(later_keys)
    }

    /// Lists the keys whose least and greatest values its partitions record: the clustering keys,
    /// and the one that depth is reported on.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.clustering_keys().chain(&self.measure)
    }

    /// Lists its writes of a whole table: the rebuild, and then each derived table.
    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        let derived = self.derived.iter().map(|derived| &derived.write);
        self.rebuild.iter().chain(derived)
    }

    /// Gives its rebuild, if that is still going when the run ends.
    pub fn job(&self) -> Option<&Write> {
        let rebuild = self.rebuild.as_ref();
        rebuild.filter(|rebuild| rebuild.schedule.recurs)
    }

    /// Gives the key that its rebuild sorts by, if it has a rebuild that sorts.
    pub fn rebuild_order(&self) -> Option<&Key> {
        self.rebuild.as_ref()?.order_by.as_ref()
    }

    /// Gives the microseconds between commits, if it holds loads back.
    pub fn batch_period(&self) -> Option<f64> {
        self.batches.as_ref().map(Schedule::period)
    }

    /// Gives how it writes the derived table with the rows of this view, if it has that table.
    pub fn derived_table(&self, view: usize) -> Option<&Write> {
        let derived = self.derived.iter().find(|derived| derived.view == view)?;
        Some(&derived.write)
    }

    /// Lists every key that it puts the table itself in order of.
    pub fn orders(&self) -> impl Iterator<Item = &Key> {
        self.clustering_keys()
            .chain(&self.sort_on_load)
            .chain(self.rebuild_order())
    }

    /// Lists the columns of all its keys, including those that only sort a write. Names may repeat.
    pub fn columns(&self) -> impl Iterator<Item = &String> {
        let write_keys = self.writes().flat_map(|write| &write.order_by);
        let all_keys = self.keys().chain(write_keys).chain(&self.sort_on_load);
        all_keys.flat_map(|key| &key.columns)
    }
}

impl Context<'_> {
    /// Compiles the scenario's layouts. A scenario with none gets one, which has no key.
    ///
    /// `storage` has the table's sizes before any sampling, and `views` has every derived table.
    pub fn layouts(
        &mut self,
        spec: &Spec,
        storage: Storage,
        views: &[View],
    ) -> Checked<Vec<Layout>> {
        let default_entries = [Spanned::new(0..0, sections::Layout::default())];
        let entries = if spec.layout.is_empty() {
            &default_entries[..]
        } else {
            &spec.layout
        };

        let mut layouts: Vec<Layout> = Vec::new();
        for entry in entries {
            let layout = self.layout(entry, spec, storage, views)?;
            if layouts.iter().any(|other| other.name == layout.name) {
                let cause = format!("two layouts are named `{}`", layout.name);
                return Err(Problem::at(entry, cause).help("give each its own name"));
            }
            layouts.push(layout);
        }
        Ok(layouts)
    }

    /// Compiles one `[[layout]]`. What it does not say is taken from the rest of `spec`.
    fn layout(
        &mut self,
        entry: &Spanned<sections::Layout>,
        spec: &Spec,
        storage: Storage,
        views: &[View],
    ) -> Checked<Layout> {
        let section = entry.get_ref();
        let service = section.service.unwrap_or(spec.table.get_ref().service);
        let cluster_by = self.key(section.cluster_by.as_ref(), Some(service))?;
        let rekeys = self.rekeys(&section.rekey, service)?;

        let rebuild = match &section.rebuild {
            Some(rebuild) => Some(self.rebuild(rebuild, storage)?),
            None => None,
        };
        let rebuild_section = section.rebuild.as_ref().map(|rebuild| rebuild.get_ref());
        let derived = self.derived_tables(&section.derived, storage, views)?;

        let batches = match &section.batch_loads {
            Some(every) => Some(Schedule::every(self.clock, every)?),
            None => None,
        };
        let batch_period = batches.as_ref().map(Schedule::period);
        let staging_seconds = self
            .feeds
            .iter()
            .map(|feed| self.rules.staging_seconds(feed.period(), batch_period))
            .collect();

        let mut layout = Layout {
            name: layout_name(section, cluster_by.as_ref()),
            service,
            policy: self
                .rules
                .default_service()
                .with(spec.policy)
                .with(section.policy),
            budget: spec.budget.with(section.budget),
            cluster_by,
            rekeys,
            suspensions: self.suspensions(&section.suspend)?,
            sort_on_load: self.key(section.sort_on_load.as_ref(), None)?,
            batches,
            staging_seconds,
            rebuild,
            keeps_clone: rebuild_section.is_some_and(|rebuild| rebuild.clone),
            searched: self.searched_columns(section)?,
            derived,
            measure: None,
        };

        let last_key = layout.clustering_keys().next_back().cloned();
        if let Some(suspension) = section.suspend.first()
            && last_key.is_none()
        {
            return Err(Problem::at(suspension, "there is no clustering to suspend")
                .help("give this layout a cluster_by"));
        }

        // Depth is reported on the key that the layout names for it, or else on its last clustering
        // key, or else on a key that its rows were sorted by.
        layout.measure = if section.measure.is_some() {
            self.key(section.measure.as_ref(), Some(service))?
        } else if last_key.is_some() {
            last_key
        } else {
            self.key(sort_key(section, spec), Some(service))?
        };
        if section.budget.depth.is_some() && layout.measure.is_none() {
            return Err(Problem::at(entry, "a depth budget needs a key to measure")
                .help("add measure = \"...\""));
        }
        Ok(layout)
    }

    /// Compiles the changes of clustering key, and puts them in time order.
    fn rekeys(&mut self, sections: &[sections::Rekey], service: Service) -> Checked<Vec<Rekey>> {
        let mut rekeys = Vec::new();
        for rekey in sections {
            let key = self.key(rekey.cluster_by.as_ref(), Some(service))?;
            let time = self.clock.within(&rekey.at)?;
            if time > self.clock.end {
                return Err(Problem::at(&rekey.at, "this is after `end`"));
            }
            rekeys.push(Rekey { time, key });
        }
        rekeys.sort_by_key(|rekey| rekey.time);
        Ok(rekeys)
    }

    fn rebuild(&mut self, entry: &Spanned<sections::Rebuild>, storage: Storage) -> Checked<Write> {
        let rebuild = entry.get_ref();
        let when = When {
            at: rebuild.at.as_ref(),
            every: rebuild.every.as_ref(),
            from: rebuild.from.as_ref(),
            until: rebuild.until.as_ref(),
        };
        Ok(Write {
            schedule: Schedule::new(self.clock, entry, when)?,
            order_by: self.key(rebuild.order_by.as_ref(), None)?,
            writers: rebuild.writers.0,
            storage: storage.thinned(self.sample),
        })
    }

    /// Compiles how each of a layout's derived tables is written, and finds its index among
    /// `views`.
    fn derived_tables(
        &mut self,
        entries: &[Spanned<sections::Derived>],
        storage: Storage,
        views: &[View],
    ) -> Checked<Vec<DerivedTable>> {
        let mut tables: Vec<DerivedTable> = Vec::new();
        for entry in entries {
            let derived = entry.get_ref();
            let name = fold_name(&derived.name.0);
            let view = View::position(views, &name).expect("every derived table has a view");
            if tables.iter().any(|other| other.view == view) {
                let cause = format!("this layout derives `{}` twice", derived.name.0);
                return Err(Problem::at(entry, cause));
            }

            let schedule = Schedule::every(self.clock, &derived.every)?;
            let order_by = self.key(derived.order_by.as_ref(), None)?;
            let derived_storage = match &derived.row_bytes {
                Some(row_bytes) => storage.with_row_bytes(row_bytes)?,
                None => storage,
            };
            let write = Write {
                schedule,
                order_by,
                writers: derived.writers.0,
                storage: derived_storage.thinned(self.sample),
            };
            tables.push(DerivedTable { view, write });
        }
        Ok(tables)
    }

    /// Compiles the spans in which clustering is paused, and merges those that overlap or touch.
    fn suspensions(&self, entries: &[Spanned<sections::Suspension>]) -> Checked<Vec<Suspension>> {
        let mut spans = Vec::new();
        for entry in entries {
            let sections::Suspension { from, until } = entry.get_ref();
            let window = self.clock.window(Some(from), until.as_ref())?;
            let resumes = until.as_ref().map(|_| window.end);
            spans.push(Suspension {
                from: window.start,
                until: resumes,
            });
        }
        spans.sort_by_key(|span| span.from);

        let mut merged: Vec<Suspension> = Vec::new();
        for span in spans {
            if let Some(last) = merged.last_mut()
                && last.until.is_none_or(|last_end| span.from <= last_end)
            {
                // If either span never ends, the merged span never does.
                last.until = match (last.until, span.until) {
                    (Some(last_end), Some(end)) => Some(last_end.max(end)),
                    _ => None,
                };
            } else {
                merged.push(span);
            }
        }
        Ok(merged)
    }

    /// Checks the columns that have search optimization, and lists each one's folded name once.
    fn searched_columns(&self, section: &sections::Layout) -> Checked<Vec<String>> {
        let mut names = IndexSet::new();
        for entry in &section.search_optimization {
            let name = fold_name(&entry.get_ref().0);
            find_column(&self.scope, &name).map_err(Problem::in_sql(entry))?;
            names.insert(name);
        }
        Ok(names.into_iter().collect())
    }
}

/// Returns the name that a layout was given. One with no name is called after its first key.
fn layout_name(section: &sections::Layout, cluster_by: Option<&Key>) -> String {
    match (&section.name, cluster_by) {
        (Some(name), _) => name.0.clone(),
        (None, Some(key)) => key.sql.clone(),
        (None, None) => "no key".to_owned(),
    }
}

/// Finds a key that a layout's rows are written in order of: that of its rebuild, or else of its
/// loads, or else of the existing table.
fn sort_key<'a>(section: &'a sections::Layout, spec: &'a Spec) -> Option<&'a Spanned<KeyText>> {
    let rebuild = section.rebuild.as_ref();
    let of_rebuild = rebuild.and_then(|rebuild| rebuild.get_ref().order_by.as_ref());
    let existing = spec.existing.as_ref();
    let of_existing = existing.and_then(|existing| existing.get_ref().sorted_by.as_ref());
    of_rebuild.or(section.sort_on_load.as_ref()).or(of_existing)
}
