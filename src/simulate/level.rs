//! Finds the hot partitions of one level, at a cost that follows what changed and not its size.
//!
//! A point can only be too deep if it lies in a partition that is new or was hot before. The others
//! rest in chains of disjoint ranges, where the few that meet a given range are quick to find.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::engine::{Ends, sweep_on_host};
use crate::table::{Coverage, PartitionId, Tuple};

/// The least and greatest key of a partition.
pub type KeyRange<'a> = (&'a [i64], &'a [i64]);

/// Disjoint ranges: from the least value to the greatest and the partition.
type Chain = BTreeMap<Tuple, (Tuple, PartitionId)>;

#[derive(Default)]
pub struct Level {
    suspects: BTreeSet<PartitionId>,
    chains: Vec<Chain>,
    chain_of: HashMap<PartitionId, usize>,
    changed: bool,
}

fn meeting<'a>(
    chain: &'a Chain,
    (least, greatest): KeyRange<'a>,
) -> impl Iterator<Item = PartitionId> + 'a {
    let starting_by = chain.range(..=Tuple::from_slice(greatest)).rev();
    starting_by.take_while(move |(_, (end, _))| **end >= *least).map(|(_, &(_, id))| id)
}

/// The ends of the ranges of `ids`, ranked among themselves, in order of opening.
pub fn ranked<'a>(
    ids: &[PartitionId],
    range: impl Fn(PartitionId) -> KeyRange<'a>,
) -> (Vec<Ends>, Vec<PartitionId>) {
    let mut coverage = Coverage::default();
    ids.iter().enumerate().for_each(|(index, &id)| coverage.add(index, range(id)));
    let (intervals, indices) = coverage.rank(ids.len(), Some);
    (intervals, indices.into_iter().map(|index| ids[index]).collect())
}

impl Level {
    pub fn add(&mut self, id: PartitionId) {
        self.suspects.insert(id);
        self.changed = true;
    }

    pub fn remove(&mut self, id: PartitionId, (least, _): KeyRange) {
        self.suspects.remove(&id);
        if let Some(chain) = self.chain_of.remove(&id) {
            self.chains[chain].remove(least);
        }
        self.changed = true;
    }

    /// The partitions deeper than `threshold`, in the order written; none if nothing has changed.
    pub fn hot<'a>(
        &mut self,
        threshold: u64,
        range: impl Fn(PartitionId) -> KeyRange<'a>,
    ) -> Vec<PartitionId> {
        if !std::mem::take(&mut self.changed) {
            return Vec::new();
        }
        let mut candidates: Vec<PartitionId> = self.suspects.iter().copied().collect();
        // Overlapping suspects are looked up as one range, so that no neighbour is found twice.
        let mut ranges: Vec<KeyRange> = candidates.iter().map(|&id| range(id)).collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, joined| {
            (next.0 <= joined.1).then(|| joined.1 = joined.1.max(next.1)).is_some()
        });
        for chain in &self.chains {
            candidates.extend(ranges.iter().flat_map(|&range| meeting(chain, range)));
        }
        candidates.sort_unstable();
        candidates.dedup();

        let (intervals, ids) = ranked(&candidates, &range);
        let mut hot = Vec::new();
        for (found, id) in sweep_on_host(&intervals).into_iter().zip(ids) {
            if u64::from(found.depth) > threshold {
                hot.push(id);
            } else if self.suspects.remove(&id) {
                self.rest(id, range(id));
            }
        }
        for &id in &hot {
            self.remove(id, range(id));
        }
        self.suspects.extend(&hot);
        self.changed = false;
        hot.sort_unstable();
        hot
    }

    fn rest(&mut self, id: PartitionId, range: KeyRange) {
        let free = self.chains.iter().position(|chain| meeting(chain, range).next().is_none());
        let chain = free.unwrap_or(self.chains.len());
        self.chains.resize_with(self.chains.len().max(chain + 1), Chain::new);
        self.chains[chain].insert(Tuple::from_slice(range.0), (Tuple::from_slice(range.1), id));
        self.chain_of.insert(id, chain);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn agrees_with_counting_every_point(
            steps in prop::collection::vec((0i64..60, 0i64..14, 0..5, any::<prop::sample::Index>()), 1..70),
            threshold in 1u64..5,
        ) {
            let ranges: Vec<[i64; 2]> = steps.iter().map(|&(least, width, ..)| [least, least + width]).collect();
            let range = |id: PartitionId| ranges[id].split_at(1);
            let (mut level, mut live) = (Level::default(), Vec::new());
            for (id, (_, _, action, victim)) in steps.iter().enumerate() {
                level.add(id);
                live.push(id);
                if *action == 0 {
                    let gone = live.remove(victim.index(live.len()));
                    level.remove(gone, range(gone));
                }
                if *action < 3 {
                    let cover = |point| live.iter().filter(|&&id| (ranges[id][0]..=ranges[id][1]).contains(&point)).count();
                    let is_hot = |&id: &usize| (ranges[id][0]..=ranges[id][1]).any(|point| cover(point) as u64 > threshold);
                    prop_assert_eq!(level.hot(threshold, range), live.iter().copied().filter(is_hot).collect::<Vec<_>>());
                }
            }
        }
    }
}
