//! Puts the ends of key ranges in order, which is what a depth sweep takes.

use smallvec::SmallVec;

use crate::engine::Ends;

/// A value of a key.
pub type Tuple = SmallVec<[i64; 2]>;

/// Closed ranges, each with an owner. It stays sorted between uses, so only new ends need placing.
#[derive(Default)]
pub struct Coverage {
    /// The value, whether the range closes here, and its owner.
    ends: Vec<(Tuple, bool, usize)>,
}

impl Coverage {
    pub fn add(&mut self, owner: usize, (least, greatest): (&[i64], &[i64])) {
        self.ends.extend([
            (Tuple::from_slice(least), false, owner),
            (Tuple::from_slice(greatest), true, owner),
        ]);
    }

    /// The ranges in order of opening, and their owners.
    ///
    /// `slot` numbers the owners below `slots`. Those that it gives no number are forgotten.
    pub fn rank(
        &mut self,
        slots: usize,
        slot: impl Fn(usize) -> Option<usize>,
    ) -> (Vec<Ends>, Vec<usize>) {
        self.ends.retain(|&(_, _, owner)| slot(owner).is_some());
        self.ends.sort();
        let (mut intervals, mut owners, mut index_of) =
            (Vec::<Ends>::new(), Vec::new(), vec![0; slots]);
        for (at, &(_, closes, owner)) in (0..).zip(&self.ends) {
            let index = &mut index_of[slot(owner).unwrap_or_default()];
            if closes {
                intervals[*index][1] = at;
            } else {
                *index = intervals.len();
                intervals.push([at, at]);
                owners.push(owner);
            }
        }
        (intervals, owners)
    }
}
