//! Compiles the ways to keep the table.

use super::keys::Key;
use super::queries::View;
use super::schedule::Schedule;
use super::{Context, Storage, staging_seconds};
use crate::expr::sql::{SqlError, fold_name};
use crate::spec::settings::{Budget, Policy, Service};
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::{Spec, sections};

/// How long the clone from before a one-off rebuild is kept.
pub const CLONE_DAYS: i64 = 7;

#[derive(Clone, Debug)]
pub struct Layout {
    pub name: String,
    pub service: Service,
    pub policy: Policy,
    pub budget: Budget,
    pub cluster_by: Option<Key>,
    /// In time order.
    pub rekeys: Vec<(i64, Option<Key>)>,
    /// From and until. They do not overlap.
    pub suspensions: Vec<(i64, Option<i64>)>,
    pub sort_on_load: Option<Key>,
    pub batches: Option<Schedule>,
    /// For each feed: the least warehouse time that one load takes, if it is staged.
    pub staging_seconds: Vec<f64>,
    pub rebuild: Option<Write>,
    /// Whether a clone keeps the rows from before each rebuild.
    pub keeps_clone: bool,
    pub searched: Vec<String>,
    /// Each with its index among the views.
    pub derived: Vec<(usize, Write)>,
    /// The key that depth is reported on.
    pub measure: Option<Key>,
}

/// A table that is written whole, on a schedule.
#[derive(Clone, Debug)]
pub struct Write {
    pub schedule: Schedule,
    pub order_by: Option<Key>,
    pub writers: u64,
    pub storage: Storage,
}

impl Layout {
    pub fn clustering_keys(&self) -> impl DoubleEndedIterator<Item = &Key> {
        self.cluster_by
            .iter()
            .chain(self.rekeys.iter().flat_map(|(_, key)| key))
    }

    /// Those whose tuples its partitions record.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.clustering_keys().chain(&self.measure)
    }

    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.rebuild
            .iter()
            .chain(self.derived.iter().map(|(_, write)| write))
    }

    /// Those of all its keys.
    pub fn columns(&self) -> impl Iterator<Item = &String> {
        let sort_keys = self
            .writes()
            .flat_map(|write| &write.order_by)
            .chain(&self.sort_on_load);
        self.keys().chain(sort_keys).flat_map(|key| &key.columns)
    }
}

impl Context<'_> {
    pub fn layouts(
        &mut self,
        file: &Spec,
        storage: Storage,
        views: &[View],
    ) -> Checked<Vec<Layout>> {
        let no_key = [Spanned::new(0..0, sections::Layout::default())];
        let mut layouts: Vec<Layout> = Vec::new();
        for entry in if file.layout.is_empty() {
            &no_key[..]
        } else {
            &file.layout
        } {
            let layout = self.layout(entry, file, storage, views)?;
            if layouts.iter().any(|other| other.name == layout.name) {
                return Err(
                    Problem::at(entry, format!("two layouts are named `{}`", layout.name))
                        .help("give each its own name"),
                );
            }
            layouts.push(layout);
        }
        Ok(layouts)
    }

    fn layout(
        &mut self,
        entry: &Spanned<sections::Layout>,
        file: &Spec,
        storage: Storage,
        views: &[View],
    ) -> Checked<Layout> {
        let (layout, clock) = (entry.get_ref(), self.clock);
        let service = layout.service.unwrap_or(file.table.get_ref().service);
        let cluster_by = self.key(layout.cluster_by.as_ref(), Some(service))?;
        let mut rekeys = Vec::new();
        for rekey in &layout.rekey {
            let key = self.key(rekey.cluster_by.as_ref(), Some(service))?;
            match clock.within(&rekey.at)? {
                late if late > clock.end => {
                    return Err(Problem::at(&rekey.at, "this is after `end`"));
                }
                at => rekeys.push((at, key)),
            }
        }
        rekeys.sort_by_key(|&(at, _)| at);

        let rebuild = layout.rebuild.as_ref().map(|entry| {
            let sections::Rebuild {
                at,
                every,
                from,
                until,
                order_by,
                writers,
                ..
            } = entry.get_ref();
            let schedule = Schedule::new(clock, entry, (at, every.as_ref(), from, until))?;
            Checked::Ok(Write {
                schedule,
                order_by: self.key(order_by.as_ref(), None)?,
                writers: writers.0,
                storage: storage.thinned(self.sample),
            })
        });
        let (rebuild, mut derived) = (rebuild.transpose()?, Vec::new());
        for entry in &layout.derived {
            let sections::Derived {
                name,
                every,
                order_by,
                writers,
                row_bytes,
                ..
            } = entry.get_ref();
            let view = views
                .iter()
                .position(|view| view.name == fold_name(&name.0))
                .expect("views are made from these");
            if derived.iter().any(|&(other, _)| other == view) {
                return Err(Problem::at(
                    entry,
                    format!("this layout derives `{}` twice", name.0),
                ));
            }
            let (schedule, order_by) = (
                Schedule::every(clock, entry, every)?,
                self.key(order_by.as_ref(), None)?,
            );
            let storage = row_bytes
                .as_ref()
                .map_or(Ok(storage), |size| storage.with_row_bytes(size))?
                .thinned(self.sample);
            derived.push((
                view,
                Write {
                    schedule,
                    order_by,
                    writers: writers.0,
                    storage,
                },
            ));
        }

        let unnamed = || {
            cluster_by
                .as_ref()
                .map_or("no key", |key| &key.sql)
                .to_owned()
        };
        let batch_period = layout.batch_loads.as_ref();
        let batches = batch_period
            .map(|every| Schedule::every(clock, entry, every))
            .transpose()?;
        let staging = self
            .feeds
            .iter()
            .map(|feed| staging_seconds(feed, batches.as_ref()));
        let mut compiled = Layout {
            staging_seconds: staging.collect(),
            keeps_clone: layout
                .rebuild
                .as_ref()
                .is_some_and(|rebuild| rebuild.get_ref().clone),
            name: layout
                .name
                .as_ref()
                .map_or_else(unnamed, |name| name.0.clone()),
            policy: Policy::DEFAULT.with(file.policy).with(layout.policy),
            budget: file.budget.with(layout.budget),
            suspensions: self.suspensions(&layout.suspend)?,
            sort_on_load: self.key(layout.sort_on_load.as_ref(), None)?,
            batches,
            searched: self.searched(layout)?,
            measure: None,
            service,
            cluster_by,
            rekeys,
            rebuild,
            derived,
        };
        let last_key = compiled.clustering_keys().next_back().cloned();
        if let (Some(suspension), None) = (layout.suspend.first(), &last_key) {
            return Err(Problem::at(suspension, "there is no clustering to suspend")
                .help("give this layout a cluster_by"));
        }
        let order_by = layout
            .rebuild
            .as_ref()
            .and_then(|rebuild| rebuild.get_ref().order_by.as_ref());
        let sort_key = order_by.or(layout.sort_on_load.as_ref()).or(file
            .existing
            .as_ref()
            .and_then(|existing| existing.get_ref().sorted_by.as_ref()));
        compiled.measure = match (&layout.measure, last_key) {
            (None, Some(key)) => Some(key),
            (measure, _) => self.key(measure.as_ref().or(sort_key), Some(service))?,
        };
        if let (Some(_), None) = (layout.budget.depth, &compiled.measure) {
            return Err(Problem::at(entry, "a depth budget needs a key to measure")
                .help("add measure = \"...\""));
        }
        Ok(compiled)
    }

    fn suspensions(
        &self,
        entries: &[Spanned<sections::Suspension>],
    ) -> Checked<Vec<(i64, Option<i64>)>> {
        let mut spans = Vec::new();
        for sections::Suspension { from, until } in entries.iter().map(|entry| entry.get_ref()) {
            let window = self.clock.window(Some(from), until.as_ref())?;
            spans.push((window.start, until.as_ref().map(|_| window.end)));
        }
        spans.sort_by_key(|&(from, _)| from);
        spans.dedup_by(|next, joined| {
            let overlaps = joined.1.is_none_or(|until| next.0 <= until);
            joined.1 = if overlaps {
                joined.1.zip(next.1).map(|(a, b)| a.max(b))
            } else {
                joined.1
            };
            overlaps
        });
        Ok(spans)
    }

    fn searched(&self, layout: &sections::Layout) -> Checked<Vec<String>> {
        let mut columns = indexmap::IndexSet::new();
        for entry in &layout.search_optimization {
            let (name, known) = (
                fold_name(&entry.get_ref().0),
                self.scope.columns.keys().map(String::as_str),
            );
            if !self.scope.columns.contains_key(&name) {
                return Err(Problem::in_sql(entry)(SqlError::unknown(
                    "column",
                    &name,
                    known,
                    "declare it under [columns]",
                )));
            }
            columns.insert(name);
        }
        Ok(columns.into_iter().collect())
    }
}
