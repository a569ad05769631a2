//! The points of a sweep: every combination of some settings' values.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const MAX_POINTS: usize = 10_000;
pub const SEED: &str = "seed";

/// A setting, and the values that it takes. It parses from `path=a,b,c`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// As `--set` takes it.
    pub path: String,
    /// In the order that they are plotted.
    pub values: Vec<String>,
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, list) = text
            .split_once('=')
            .ok_or("expected path=values, such as prices.credit=2,3,4")?;
        let (mut depth, mut quote) = (0, None);
        // A comma in brackets or quotes is part of a value.
        let separates = |letter: char| {
            match (quote, letter) {
                (Some(open), _) if letter == open => quote = None,
                (None, '\'' | '"') => quote = Some(letter),
                (None, '(' | '[' | '{') => depth += 1,
                (None, ')' | ']' | '}') => depth -= 1,
                _ => {}
            }
            letter == ',' && depth == 0 && quote.is_none()
        };
        let values: Vec<String> = list
            .split(separates)
            .map(|value| value.trim().into())
            .collect();
        match (depth, quote) {
            (0, None) if values.contains(&String::new()) => {
                Err("a value is missing; write an empty one as \"\"".into())
            }
            (0, None) => Ok(Self {
                path: path.trim().into(),
                values,
            }),
            _ => Err("a bracket or a quote is not closed".into()),
        }
    }
}

impl Axis {
    /// So many seeds, counting up from `first`.
    pub fn seeds(first: i64, count: u16) -> Self {
        let seeds = (0..count).map(|step| first.wrapping_add(step.into()).to_string());
        Self {
            path: SEED.into(),
            values: seeds.collect(),
        }
    }

    pub(super) fn setting(&self, value: usize) -> String {
        format!("{}={}", self.path, self.values[value])
    }
}

/// For each axis, the index of its value.
pub type Point = Vec<usize>;

/// The last axis varies fastest.
pub fn points(axes: &[Axis]) -> Result<Vec<Point>> {
    let refuse = |cause: String| Err(Error::Refused(cause));
    for (at, Axis { path, values }) in axes.iter().enumerate() {
        if axes[..at]
            .iter()
            .any(|other| other.path.eq_ignore_ascii_case(path))
        {
            return refuse(format!(
                "`{path}` is varied twice; list all its values in one --vary"
            ));
        }
        if values.is_empty() {
            return refuse(format!("`{path}` has no values"));
        }
    }
    let count: f64 = axes.iter().map(|axis| axis.values.len() as f64).product();
    if count > MAX_POINTS as f64 {
        return refuse(format!(
            "a sweep is limited to 10,000 points, and this one has {count}"
        ));
    }
    let extend = |points: Vec<Point>, axis: &Axis| {
        let each =
            |point: Point| (0..axis.values.len()).map(move |value| [&point[..], &[value]].concat());
        points.into_iter().flat_map(each).collect()
    };
    Ok(axes.iter().fold(vec![Point::new()], extend))
}

/// One of so many even shares of a sweep's simulations. It parses from `I/N`, and counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: usize,
    of: usize,
}

impl Shard {
    /// The whole sweep.
    pub const ALL: Self = Self { number: 1, of: 1 };

    pub(super) fn holding(simulation: usize, of: usize) -> usize {
        simulation % of + 1
    }

    pub(super) fn holds(self, simulation: usize) -> bool {
        Self::holding(simulation, self.of) == self.number
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once('/').and_then(|(number, of)| {
            Some(Self {
                number: number.parse().ok()?,
                of: of.parse().ok()?,
            })
        });
        parsed
            .filter(|shard| (1..=shard.of).contains(&shard.number))
            .ok_or("expected I/N, with I from 1 to N")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commas_outside_brackets_and_quotes_separate_values() {
        let axis: Axis = "layout.1.cluster_by= a,(a, to_date(b)),['a', 'b'],\"x,(\", ''"
            .parse()
            .unwrap();
        assert_eq!(
            axis.values,
            ["a", "(a, to_date(b))", "['a', 'b']", "\"x,(\"", "''"]
        );
        for bad in ["a", "a=", "a=1,,2", "a=(1,2", "a='1"] {
            assert!(bad.parse::<Axis>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_grid_has_each_combination_once_up_to_its_limit() {
        let axis = |path: &str, count| Axis {
            path: path.into(),
            ..Axis::seeds(0, count)
        };
        let small = points(&[axis("a", 2), axis("b", 3)]).unwrap();
        assert_eq!(small, [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]);
        assert_eq!(
            points(&[axis("a", 100), axis("b", 100)]).unwrap().len(),
            MAX_POINTS
        );
        assert!(points(&[axis("a", 73), axis("b", 137)]).is_err());
        assert!(points(&["a", "b", "c", "d", "e"].map(|path| axis(path, u16::MAX))).is_err());
        assert!(points(&[axis("a", 2), axis("A", 2)]).is_err());
    }

    #[test]
    fn each_simulation_is_in_one_shard() {
        let shards = ["1/3", "2/3", "3/3"].map(|text| text.parse::<Shard>().unwrap());
        assert!((0..10).all(|at| shards.iter().filter(|shard| shard.holds(at)).count() == 1));
        assert!(
            ["0/3", "4/3", "1/0", "1"]
                .iter()
                .all(|text| text.parse::<Shard>().is_err())
        );
    }
}
