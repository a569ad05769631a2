//! The same scenario under other guesses: a more or less eager service, or another seed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Layout, Plan};
use crate::Result;
use crate::spec::Policy;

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

impl Policy {
    /// Both are steps from the scenario's own settings, so that they bracket those too.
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
    /// `seeds` counts the scenario's own.
    pub(crate) fn variants(&self, bracket: bool, seeds: u16) -> impl Iterator<Item = Variant> {
        let seeds = (1..seeds).map(|step| Variant::Seed(self.spec.seed.wrapping_add(step.into())));
        [Variant::Eager, Variant::Lazy]
            .into_iter()
            .filter(move |_| bracket)
            .chain(seeds)
    }

    /// It has only the layouts that the variant bears on.
    pub(crate) fn variant(&self, variant: Variant) -> Result<Self> {
        let with_policy = |change: fn(Policy) -> Policy| {
            let keyed = self
                .layouts
                .iter()
                .filter(|own| own.clustering_keys().next().is_some());
            let layouts = keyed.map(|own| Layout {
                policy: change(own.policy),
                ..own.clone()
            });
            Self {
                layouts: layouts.collect(),
                ..self.clone()
            }
        };
        let varied = match variant {
            Variant::Eager => with_policy(Policy::eager),
            Variant::Lazy => with_policy(Policy::lazy),
            Variant::Seed(seed) => self.recompiled(seed, self.sample)?,
        };
        Ok(Self {
            is_trial: true,
            ..varied
        })
    }
}
