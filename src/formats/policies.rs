//! Which policy each layout runs under, and what a run needs of a policy besides its decisions.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::policy::Policy;
use super::snowflake::service::SnowflakePolicy;
use crate::base::text::hex;
use crate::checkpoint::{Archive, encode};
use crate::plan::{Layout, Plan};
use crate::table::Table;
use crate::{Error, Result};

/// A policy that a run can move to another thread and save. Every [`Policy`] that derives
/// `Serialize` and `Deserialize` is one.
pub trait SavedPolicy: Policy + Send {
    /// Saves or restores its state.
    fn persist(&mut self, archive: &mut Archive) -> Result<()>;

    /// The level of each of the table's files, in the order written.
    fn levels(&self, table: &Table) -> Vec<u32>;
}

impl<P: Policy + Serialize + DeserializeOwned + Send> SavedPolicy for P {
    fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        archive.value(self)
    }

    fn levels(&self, table: &Table) -> Vec<u32> {
        let files = table.in_written_order();
        files.map(|file| self.level(file.id)).collect()
    }
}

/// A policy as its author gave it, before any run.
trait GivenPolicy: Send + Sync {
    /// A copy for one run.
    fn duplicate(&self) -> Box<dyn SavedPolicy>;

    /// Its type and its state, as bytes that tell it from any other policy.
    fn identity(&self) -> Result<Vec<u8>>;
}

impl<P: SavedPolicy + Clone + Serialize + Sync + 'static> GivenPolicy for P {
    fn duplicate(&self) -> Box<dyn SavedPolicy> {
        Box::new(self.clone())
    }

    fn identity(&self) -> Result<Vec<u8>> {
        encode(&(std::any::type_name::<P>(), self))
    }
}

/// The layouts that run under a [`Policy`] of your own. The others get Snowflake's.
///
/// Such a layout's work is priced as its `service` would bill it, and its `policy` settings go unused.
#[derive(Default)]
pub struct Policies {
    by_layout: BTreeMap<String, Box<dyn GivenPolicy>>,
}

impl Policies {
    /// Puts the layout of this name under `policy`. Each run of it starts from a clone.
    #[must_use]
    pub fn with<P>(mut self, layout: &str, policy: P) -> Self
    where
        P: Policy + Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        self.by_layout.insert(layout.to_owned(), Box::new(policy));
        self
    }

    /// Refuses a policy for a layout that the plan does not have.
    pub(crate) fn check(&self, plan: &Plan) -> Result<()> {
        for name in self.by_layout.keys() {
            if !plan.layouts.iter().any(|layout| layout.name == *name) {
                return Err(Error::Refused(format!(
                    "a policy is given for `{name}`, but no layout has that name"
                )));
            }
        }
        Ok(())
    }

    /// Whether a layout has been given a policy.
    pub(crate) fn covers(&self, layout: &Layout) -> bool {
        self.by_layout.contains_key(&layout.name)
    }

    /// The policy that a layout's run starts with.
    pub(crate) fn for_layout(&self, layout: &Layout) -> Box<dyn SavedPolicy> {
        match self.by_layout.get(&layout.name) {
            Some(policy) => policy.duplicate(),
            None => Box::new(SnowflakePolicy::new(layout)),
        }
    }

    /// A hash of the policies as they were given, or `None` if there are none.
    pub(crate) fn identity(&self) -> Result<Option<String>> {
        if self.by_layout.is_empty() {
            return Ok(None);
        }

        let mut hash = Sha256::new();
        for (layout, policy) in &self.by_layout {
            hash.update(encode(&(layout, policy.identity()?))?);
        }
        Ok(Some(hex(&hash.finalize())))
    }
}
