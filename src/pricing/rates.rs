//! The uncertain rates, each at one point of its range.

use crate::plan::Plan;
use crate::spec::Estimate;

/// Bytes a second for each node, cheapest first. docs/model.md gives the source.
const SCAN_RATE: Estimate = Estimate {
    low: 26e9,
    mid: 6.4e9,
    high: 1.6e9,
};

macro_rules! rates {
    ($($name:ident),*) => {
        #[derive(Clone, Copy, Debug)]
        pub struct Rates {
            $(pub $name: f64,)*
            pub scan_rate: f64,
        }

        impl Rates {
            /// `pick` is given each rate's name and range.
            pub fn new(scenario: &Plan, mut pick: impl FnMut(&'static str, Estimate) -> f64) -> Self {
                Self {
                    scan_rate: pick("scan_rate", SCAN_RATE),
                    $($name: pick(concat!("prices.", stringify!($name)), scenario.spec.prices.$name),)*
                }
            }
        }
    };
}

rates!(
    classic_tb,
    optima_gb,
    sorted_write_tb,
    plain_write_tb,
    snowpipe_gb,
    search_billion_values,
    search_bytes_value,
    credit,
    storage_tb_month
);

impl Rates {
    pub fn middle(scenario: &Plan) -> Self {
        Self::new(scenario, |_, range| range.mid)
    }

    /// The middle rates with one moved to an end of its range, in every way: its name, its value, all.
    pub fn variations(scenario: &Plan) -> Vec<(&'static str, f64, Self)> {
        let mut ends = Vec::new();
        Self::new(scenario, |name, range| {
            ends.extend(
                [range.low, range.high]
                    .into_iter()
                    .filter(|&end| end != range.mid)
                    .map(|end| (name, end)),
            );
            range.mid
        });
        let vary = |(moved, end)| {
            (
                moved,
                end,
                Self::new(
                    scenario,
                    |name, range| if name == moved { end } else { range.mid },
                ),
            )
        };
        ends.into_iter().map(vary).collect()
    }
}

impl Estimate {
    pub(crate) fn widened(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            ..self
        }
    }

    /// A figure with every rate low, every rate in the middle, and every rate high.
    pub(crate) fn over_rates(scenario: &Plan, figure: impl Fn(Rates) -> f64) -> Self {
        let at = |pick: fn(Self) -> f64| figure(Rates::new(scenario, |_, range| pick(range)));
        Self {
            low: at(|range| range.low),
            mid: at(|range| range.mid),
            high: at(|range| range.high),
        }
    }
}
