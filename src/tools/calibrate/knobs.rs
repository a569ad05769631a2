//! The settings of the service that a fit may turn, and the values that it tries for each.

use super::rounded;
use crate::spec::ServiceSettings;

/// One of the service's settings, seen as a number.
#[derive(Clone, Copy)]
pub enum Knob {
    MaxRate,
    DepthThreshold,
    MinGain,
    Leftovers,
    JobSize,
}

impl Knob {
    pub const ALL: [Self; 5] = [
        Self::MaxRate,
        Self::DepthThreshold,
        Self::MinGain,
        Self::Leftovers,
        Self::JobSize,
    ];

    /// Gives its field's name in `[policy]`.
    pub fn name(self) -> &'static str {
        match self {
            Self::MaxRate => "max_rate",
            Self::DepthThreshold => "depth_threshold",
            Self::MinGain => "min_gain",
            Self::Leftovers => "leftovers",
            Self::JobSize => "job_size",
        }
    }

    /// Gives its value in `settings`. A rate is in bytes a second.
    pub fn value_in(self, settings: ServiceSettings) -> f64 {
        match self {
            Self::MaxRate => settings.bytes_per_second,
            Self::DepthThreshold => settings.depth_threshold as f64,
            Self::MinGain => settings.min_gain,
            Self::Leftovers => settings.leftovers as f64,
            Self::JobSize => settings.job_size as f64,
        }
    }

    /// Gives its value in `settings`, as a scenario would write it.
    pub fn written_in(self, settings: ServiceSettings) -> toml::Value {
        let value = self.value_in(settings);
        match self {
            Self::MaxRate => format!("{} GB/h", rounded(value * 3600.0 / 1e9)).into(),
            Self::MinGain => value.into(),
            Self::DepthThreshold | Self::Leftovers | Self::JobSize => (value as i64).into(),
        }
    }

    /// Gives `settings` with this one turned to `value`.
    pub fn turned(self, mut settings: ServiceSettings, value: f64) -> ServiceSettings {
        match self {
            Self::MaxRate => settings.bytes_per_second = value,
            Self::DepthThreshold => settings.depth_threshold = value as u64,
            Self::MinGain => settings.min_gain = value,
            Self::Leftovers => settings.leftovers = value as u64,
            Self::JobSize => settings.job_size = value as u64,
        }
        settings
    }

    /// Gives `settings` with this one turned to each value that is worth trying. For the rate,
    /// those are the `peak_rates` of the history.
    pub fn each_turn(self, settings: ServiceSettings, peak_rates: &[f64]) -> Vec<ServiceSettings> {
        let values: &[f64] = match self {
            Self::MaxRate => peak_rates,
            Self::DepthThreshold => &[
                2., 3., 4., 5., 6., 7., 8., 9., 10., 12., 14., 16., 20., 24., 32.,
            ],
            Self::MinGain => &[1.25, 1.5, 1.8, 2., 2.5, 3., 4.],
            Self::Leftovers => &[0., 1., 2., 3., 4., 8.],
            Self::JobSize => &[25., 50., 100., 200., 400., 800., 1600.],
        };
        values
            .iter()
            .map(|&value| self.turned(settings, value))
            .collect()
    }
}
