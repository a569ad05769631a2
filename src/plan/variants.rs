//! The same scenario under other guesses: a more or less eager service, or another seed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Layout, Plan};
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

impl ServiceSettings {
    /// Gives the settings of [`Variant::Eager`]. Both it and the lazy variant are steps from the
    /// scenario's own settings, so that they bracket those too.
    fn eager(self) -> Self {
        Self {
            delay: self.delay / 3,
            depth_threshold: self
                .depth_threshold
                .saturating_sub(self.depth_threshold / 4),
            min_gain: 1.0 + (self.min_gain - 1.0) * 0.75,
            leftovers: self.leftovers / 2,
            ..self
        }
    }

    /// Gives the settings of [`Variant::Lazy`].
    fn lazy(self) -> Self {
        Self {
            delay: self.delay.saturating_mul(2),
            depth_threshold: self.depth_threshold.saturating_mul(2),
            min_gain: 1.0 + (self.min_gain - 1.0) * 2.5,
            leftovers: self.leftovers.saturating_mul(2),
            ..self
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
        let varied = match variant {
            Variant::Eager => self.with_other_service(ServiceSettings::eager),
            Variant::Lazy => self.with_other_service(ServiceSettings::lazy),
            Variant::Seed(seed) => self.redrawn(seed, self.sample)?,
        };
        Ok(varied.into_trial())
    }

    /// Makes a plan of the layouts that the service clusters, with a `change` to its settings.
    fn with_other_service(&self, change: fn(ServiceSettings) -> ServiceSettings) -> Self {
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

    /// Marks the plan as a trial: a run that only informs another.
    pub(super) fn into_trial(self) -> Self {
        Self {
            is_trial: true,
            ..self
        }
    }
}
