//! What is measured of a piece of rows, and how the measurements of two pieces combine.

use std::cmp::Ordering;
use std::ops::Range;

use crate::expr::program::Node;

/// The results of a [`Measure`]'s reducers, end to end.
pub type Record = Box<[i64]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    /// The least tuple of these words.
    Least(Vec<Node>),
    Greatest(Vec<Node>),
    /// The least tuple, then how many rows have it.
    Ties(Vec<Node>),
    /// Of values from 0 to 65,535.
    Sum(Node),
}

impl Reducer {
    /// The words that are compared.
    pub fn tuple(&self) -> &[Node] {
        match self {
            Self::Least(words) | Self::Greatest(words) | Self::Ties(words) => words,
            Self::Sum(_) => &[],
        }
    }

    pub fn nodes(&self) -> &[Node] {
        match self {
            Self::Sum(node) => std::slice::from_ref(node),
            _ => self.tuple(),
        }
    }

    /// Whether a total follows the tuple.
    pub fn totals(&self) -> bool {
        matches!(self, Self::Ties(_) | Self::Sum(_))
    }

    pub fn width(&self) -> usize {
        self.tuple().len() + usize::from(self.totals())
    }

    pub fn is_greatest(&self) -> bool {
        matches!(self, Self::Greatest(_))
    }

    pub fn merge(&self, into: &mut [i64], other: &[i64]) {
        let words = self.tuple().len();
        match other[..words].cmp(&into[..words]) {
            Ordering::Equal if self.totals() => into[words] += other[words],
            Ordering::Greater if self.is_greatest() => into.copy_from_slice(other),
            Ordering::Less if !self.is_greatest() => into.copy_from_slice(other),
            _ => {}
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Measure {
    reducers: Vec<(Reducer, Range<usize>)>,
}

impl Measure {
    /// Where a reducer's result lies in a record. It is added if it is new.
    pub fn add(&mut self, reducer: Reducer) -> Range<usize> {
        self.place(&reducer).unwrap_or_else(|| {
            let place = self.width()..self.width() + reducer.width();
            self.reducers.push((reducer, place.clone()));
            place
        })
    }

    pub fn place(&self, wanted: &Reducer) -> Option<Range<usize>> {
        self.reducers()
            .find(|(reducer, _)| *reducer == wanted)
            .map(|(_, place)| place)
    }

    pub fn reducers(&self) -> impl Iterator<Item = (&Reducer, Range<usize>)> {
        self.reducers
            .iter()
            .map(|(reducer, place)| (reducer, place.clone()))
    }

    pub fn width(&self) -> usize {
        self.reducers.last().map_or(0, |(_, place)| place.end)
    }

    pub fn nodes(&self) -> Vec<Node> {
        self.reducers()
            .flat_map(|(reducer, _)| reducer.nodes())
            .copied()
            .collect()
    }

    /// The record of no rows.
    pub fn empty(&self) -> Record {
        let words = self.reducers().flat_map(|(reducer, _)| {
            let worst = if reducer.is_greatest() {
                i64::MIN
            } else {
                i64::MAX
            };
            reducer
                .tuple()
                .iter()
                .map(move |_| worst)
                .chain(reducer.totals().then_some(0))
        });
        words.collect()
    }

    pub fn merge(&self, into: &mut [i64], other: &[i64]) {
        for (reducer, place) in self.reducers() {
            reducer.merge(&mut into[place.clone()], &other[place]);
        }
    }
}
