//! Divides a sweep's simulations among processes that do not talk to each other.

use std::str::FromStr;

/// One of so many even shares of a sweep's simulations. It parses from `I/N`, and counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl Shard {
    /// The whole sweep.
    pub const ALL: Self = Self {
        number: 1,
        count: 1,
    };

    /// The number of the shard that holds a simulation, when they are dealt in turn to `count` shards.
    pub(super) fn number_holding(simulation_index: usize, count: usize) -> usize {
        simulation_index % count + 1
    }

    pub(super) fn holds(self, simulation_index: usize) -> bool {
        Self::number_holding(simulation_index, self.count) == self.number
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected I/N, with I from 1 to N";

        let (number, count) = text.split_once('/').ok_or(EXPECTED)?;
        let number = number.parse().map_err(|_| EXPECTED)?;
        let count = count.parse().map_err(|_| EXPECTED)?;
        if !(1..=count).contains(&number) {
            return Err(EXPECTED);
        }
        Ok(Self { number, count })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_simulation_is_in_one_shard() {
        let shards = ["1/3", "2/3", "3/3"].map(|text| text.parse::<Shard>().unwrap());
        for simulation in 0..10 {
            let holders = shards.iter().filter(|shard| shard.holds(simulation));
            assert_eq!(holders.count(), 1, "{simulation}");
        }
    }

    #[test]
    fn a_shard_needs_a_number_from_one_to_the_count() {
        for bad in ["0/3", "4/3", "1/0", "1"] {
            assert!(bad.parse::<Shard>().is_err(), "{bad}");
        }
    }
}
