//! Names for a layout's keys. A run keeps these, and not references, so that its state can be saved.

use serde::{Deserialize, Serialize};

use crate::plan::{Key, Layout, Plan};

/// Which of a layout's settings gives the key that its table is clustered by.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum ClusteringKey {
    /// Its `cluster_by`.
    Initial,
    /// One of its `rekeys`, by index.
    Rekey(usize),
}

impl ClusteringKey {
    /// The key itself, or `None` if that setting gives no key.
    pub fn of(self, layout: &Layout) -> Option<&Key> {
        match self {
            Self::Initial => layout.cluster_by.as_ref(),
            Self::Rekey(index) => layout.rekeys[index].key.as_ref(),
        }
    }
}

/// Which kind of write gives the key that rows are sorted by.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum SortKey {
    Existing,
    Load,
    Rebuild,
}

impl SortKey {
    /// The key itself, or `None` if such a write is unsorted.
    pub fn of<'a>(self, plan: &'a Plan, layout: &'a Layout) -> Option<&'a Key> {
        match self {
            Self::Existing => plan.sorted_by.as_ref(),
            Self::Load => layout.sort_on_load.as_ref(),
            Self::Rebuild => layout.rebuild.as_ref()?.order_by.as_ref(),
        }
    }
}

/// Whether there are two keys, and they mean the same.
pub fn are_same(first: Option<&Key>, second: Option<&Key>) -> bool {
    first
        .zip(second)
        .is_some_and(|(first, second)| first.is(second))
}
