//! The same scenario under other guesses: a more or less eager service, or another seed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Clock, Layout, Plan};
use crate::Result;
use crate::spec::ServiceSettings;

/// One way of running a scenario again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Variant {
    /// A service that starts sooner and rewrites more.
    Eager,
    /// A service that starts later and rewrites less.
    Lazy,
    /// Other rows from the same distributions.
    Seed(i64),
}

impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Eager => write!(out, "an eager service"),
            Self::Lazy => write!(out, "a lazy service"),
            Self::Seed(seed) => write!(out, "seed {seed}"),
        }
    }
}

impl Plan {
    /// Lists the variants to run: the two services if `bracket` is set, and then the further seeds.
    /// `seeds` counts the scenario's own.
    pub(crate) fn variants(&self, bracket: bool, seeds: u16) -> impl Iterator<Item = Variant> {
        let services: &[Variant] = if bracket {
            &[Variant::Eager, Variant::Lazy]
        } else {
            &[]
        };
        let seeds = (1..seeds).map(|step| Variant::Seed(self.spec.seed.wrapping_add(step.into())));
        services.iter().copied().chain(seeds)
    }

    /// Makes the trial that runs a variant. It has only the layouts that the variant bears on.
    pub(crate) fn variant(&self, variant: Variant) -> Result<Self> {
        let rules = self.rules;
        let varied = match variant {
            Variant::Eager => self.with_other_service(|settings| rules.eager_service(settings)),
            Variant::Lazy => self.with_other_service(|settings| rules.lazy_service(settings)),
            Variant::Seed(seed) => self.redrawn(seed, self.sample)?,
        };
        Ok(varied.into_trial())
    }

    /// Makes a plan of the layouts that the service clusters, with a `change` to its settings.
    fn with_other_service(&self, change: impl Fn(ServiceSettings) -> ServiceSettings) -> Self {
        let clustered = self
            .layouts
            .iter()
            .filter(|layout| layout.clustering_keys().next().is_some());
        let changed = clustered.map(|layout| Layout {
            policy: change(layout.policy),
            ..layout.clone()
        });
        Self {
            layouts: changed.collect(),
            ..self.clone()
        }
    }

    /// Makes a trial that stops at `end` at the latest, and until then does all that this plan does.
    /// An earlier `end` in the scenario would not do that, as it changes how rows are spread.
    pub(crate) fn trial_until(self, end: i64) -> Self {
        let clock = Clock {
            end: self.clock.end.min(end),
            ..self.clock
        };
        Self { clock, ..self }.into_trial()
    }

    /// Makes a trial with a copy of the first layout under each of `settings`, in the same order.
    pub(crate) fn trial_of_settings(&self, settings: &[ServiceSettings]) -> Self {
        let copies = settings.iter().map(|&settings| Layout {
            name: format!("{settings:?}"),
            policy: settings,
            ..self.layouts[0].clone()
        });
        Self {
            layouts: copies.collect(),
            ..self.clone()
        }
        .into_trial()
    }

    /// Marks the plan as a trial: a run that only informs another.
    pub(super) fn into_trial(self) -> Self {
        Self {
            is_trial: true,
            ..self
        }
    }
}
