//! The points of a sweep: every combination of some settings' values.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::text::grouped;
use crate::spec::Override;
use crate::{Error, Plan, Result};

const MAX_POINTS: usize = 10_000;
/// The path of the setting that seeds a scenario's rows.
pub const SEED_PATH: &str = "seed";

/// A setting, and the values that it takes. It parses from `path=a,b,c`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// The setting's path, as `--set` takes it.
    pub path: String,
    /// Its values as they were typed, in the order that they are plotted.
    pub values: Vec<String>,
}

impl Axis {
    /// An axis of `count` seeds, counting up from the scenario's own.
    pub fn seeds(plan: &Plan, count: u16) -> Self {
        let first = plan.spec.seed;
        let seeds = (0..count).map(|step| first.wrapping_add(step.into()));
        Self {
            path: SEED_PATH.into(),
            values: seeds.map(|seed| seed.to_string()).collect(),
        }
    }

    pub(super) fn is_seed(&self) -> bool {
        self.path == SEED_PATH
    }

    /// The override that gives the setting one of its values.
    pub(super) fn override_at(&self, value_index: usize) -> Override {
        Override::new(&self.path, &self.values[value_index])
    }
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, list) = text
            .split_once('=')
            .ok_or("expected path=values, such as prices.credit=2,3,4")?;
        let values = split_values(list).ok_or("a bracket or a quote is not closed")?;
        if values.contains(&"") {
            return Err("a value is missing; write an empty one as \"\"".into());
        }

        Ok(Self {
            path: path.trim().into(),
            values: values.into_iter().map(String::from).collect(),
        })
    }
}

/// Splits a list at its commas, and trims each value. A comma in brackets or quotes is part of a
/// value. Gives `None` if the brackets or the quotes do not pair up.
fn split_values(list: &str) -> Option<Vec<&str>> {
    let mut values = Vec::new();
    let mut value_start = 0;
    let mut bracket_depth = 0;
    let mut open_quote = None;

    for (offset, letter) in list.char_indices() {
        if let Some(quote) = open_quote {
            if letter == quote {
                open_quote = None;
            }
            continue;
        }
        match letter {
            '\'' | '"' => open_quote = Some(letter),
            '(' | '[' | '{' => bracket_depth += 1,
            ')' | ']' | '}' => bracket_depth -= 1,
            ',' if bracket_depth == 0 => {
                values.push(list[value_start..offset].trim());
                value_start = offset + 1;
            }
            _ => {}
        }
    }
    values.push(list[value_start..].trim());

    let is_balanced = bracket_depth == 0 && open_quote.is_none();
    is_balanced.then_some(values)
}

/// A point of the grid. It holds, for each axis, the index of that axis's value.
pub type Point = Vec<usize>;

/// Lists every point of the grid, with the last axis varying fastest.
pub fn points(axes: &[Axis]) -> Result<Vec<Point>> {
    check_axes(axes)?;

    let mut points = vec![Point::new()];
    for axis in axes {
        let mut extended = Vec::with_capacity(points.len() * axis.values.len());
        for point in &points {
            for value_index in 0..axis.values.len() {
                extended.push([point.as_slice(), &[value_index]].concat());
            }
        }
        points = extended;
    }
    Ok(points)
}

/// Refuses a setting that is varied twice, an axis with no values, and a grid that is too large.
fn check_axes(axes: &[Axis]) -> Result<()> {
    for (index, axis) in axes.iter().enumerate() {
        let path = &axis.path;
        let has_same_path = |earlier: &Axis| earlier.path.eq_ignore_ascii_case(path);
        if axes[..index].iter().any(has_same_path) {
            return Err(Error::Refused(format!(
                "`{path}` is varied twice; list all its values in one --vary"
            )));
        }
        if axis.values.is_empty() {
            return Err(Error::Refused(format!("`{path}` has no values")));
        }
    }

    // The product can overflow an integer.
    let count: f64 = axes.iter().map(|axis| axis.values.len() as f64).product();
    if count > MAX_POINTS as f64 {
        return Err(Error::Refused(format!(
            "a sweep is limited to {} points, and this one has {count}",
            grouped(MAX_POINTS as u64)
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An axis whose values count up from zero.
    fn axis(path: &str, count: u16) -> Axis {
        let values: Vec<String> = (0..count).map(|value| value.to_string()).collect();
        format!("{path}={}", values.join(",")).parse().unwrap()
    }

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
    fn a_grid_has_each_combination_once() {
        let grid = points(&[axis("a", 2), axis("b", 3)]).unwrap();
        assert_eq!(grid, [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]);
    }

    #[test]
    fn a_grid_is_limited_in_size() {
        let largest = points(&[axis("a", 100), axis("b", 100)]).unwrap();
        assert_eq!(largest.len(), MAX_POINTS);

        let one_too_many = [axis("a", 73), axis("b", 137)];
        assert!(points(&one_too_many).is_err());

        let overflowing = ["a", "b", "c", "d", "e"].map(|path| axis(path, u16::MAX));
        assert!(points(&overflowing).is_err());
    }

    #[test]
    fn a_setting_is_varied_only_once() {
        assert!(points(&[axis("a", 2), axis("A", 2)]).is_err());
    }
}
