//! What is measured of a set of rows, and how the measurements of two sets combine.
//!
//! A [`Measure`] is a list of reducers, each of which sums up all the rows in a few 64-bit words.
//! Its result is a [`Record`]. For example, the reducers `Least([a, b])` and `Sum(c)` give records
//! of three words: the least pair of `a` and `b` in any row, and then the total of `c`.

use std::cmp::Ordering;
use std::ops::Range;

use crate::expr::program::Node;

/// The results of a [`Measure`]'s reducers, end to end.
pub type Record = Box<[i64]>;

/// One way to sum up a set of rows. A tuple is the values that a list of nodes has in one row, and
/// tuples are compared from their first word to their last.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    /// Gives the least tuple of these nodes.
    Least(Vec<Node>),
    /// Gives the greatest tuple of these nodes.
    Greatest(Vec<Node>),
    /// Gives the least tuple of these nodes, and then how many rows have it.
    Ties(Vec<Node>),
    /// Gives the total of a node, whose values must lie from 0 to 65,535.
    Sum(Node),
}

impl Reducer {
    /// The nodes by which rows are compared. A sum has none, so all rows tie in it.
    pub fn tuple(&self) -> &[Node] {
        match self {
            Self::Least(nodes) | Self::Greatest(nodes) | Self::Ties(nodes) => nodes,
            Self::Sum(_) => &[],
        }
    }

    /// The nodes that must be computed for each row.
    pub fn nodes(&self) -> &[Node] {
        match self {
            Self::Sum(node) => std::slice::from_ref(node),
            _ => self.tuple(),
        }
    }

    /// Whether the result ends in a total over the rows that have the best tuple.
    pub fn totals(&self) -> bool {
        matches!(self, Self::Ties(_) | Self::Sum(_))
    }

    /// How many words the result has.
    pub fn width(&self) -> usize {
        self.tuple().len() + usize::from(self.totals())
    }

    /// Whether the best tuple is the greatest. Otherwise it is the least.
    pub fn is_greatest(&self) -> bool {
        matches!(self, Self::Greatest(_))
    }

    /// The value that every other beats. Each word of the tuple starts from it.
    pub fn worst_value(&self) -> i64 {
        if self.is_greatest() {
            i64::MIN
        } else {
            i64::MAX
        }
    }

    /// Folds the result `other` into the result `into`, which then stands for the rows of both.
    pub fn merge(&self, into: &mut [i64], other: &[i64]) {
        let tuple_words = self.tuple().len();
        let better = if self.is_greatest() {
            Ordering::Greater
        } else {
            Ordering::Less
        };

        let ordering = other[..tuple_words].cmp(&into[..tuple_words]);
        if ordering == better {
            into.copy_from_slice(other);
        } else if ordering == Ordering::Equal && self.totals() {
            into[tuple_words] += other[tuple_words];
        }
    }
}

/// A reducer, and the words of a record that hold its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct PlacedReducer {
    reducer: Reducer,
    place: Range<usize>,
}

/// Everything that is to be measured of some rows, as a list of distinct reducers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Measure {
    reducers: Vec<PlacedReducer>,
}

impl Measure {
    /// Adds a reducer unless it is there already, and returns where its result lies in a record.
    /// The places of the others stay as they are.
    pub fn add(&mut self, reducer: Reducer) -> Range<usize> {
        if let Some(place) = self.place(&reducer) {
            return place;
        }
        let place = self.width()..self.width() + reducer.width();
        self.reducers.push(PlacedReducer {
            reducer,
            place: place.clone(),
        });
        place
    }

    /// Where a reducer's result lies in a record, if it has been added.
    pub fn place(&self, wanted: &Reducer) -> Option<Range<usize>> {
        let found = self
            .reducers
            .iter()
            .find(|placed| placed.reducer == *wanted)?;
        Some(found.place.clone())
    }

    /// Each reducer in order, with where its result lies in a record.
    pub fn reducers(&self) -> impl Iterator<Item = (&Reducer, Range<usize>)> {
        self.reducers
            .iter()
            .map(|placed| (&placed.reducer, placed.place.clone()))
    }

    /// How many words a record has.
    pub fn width(&self) -> usize {
        self.reducers.last().map_or(0, |last| last.place.end)
    }

    /// The nodes of each reducer in turn. A node that two of them read is listed twice.
    pub fn nodes(&self) -> Vec<Node> {
        self.reducers()
            .flat_map(|(reducer, _)| reducer.nodes())
            .copied()
            .collect()
    }

    /// The record of no rows. Merging it with another changes nothing.
    pub fn empty(&self) -> Record {
        let mut record = Vec::with_capacity(self.width());
        for (reducer, _) in self.reducers() {
            record.extend(std::iter::repeat_n(
                reducer.worst_value(),
                reducer.tuple().len(),
            ));
            if reducer.totals() {
                record.push(0);
            }
        }
        record.into()
    }

    /// Folds the record `other` into the record `into`, which then stands for the rows of both.
    pub fn merge(&self, into: &mut [i64], other: &[i64]) {
        for (reducer, place) in self.reducers() {
            reducer.merge(&mut into[place.clone()], &other[place]);
        }
    }
}
