//! Decides where the sort's scatter sends the rows of each bin, once the bins have been counted.
//!
//! The bins are in key order, and so are the targets: the slices that the rows must end up in. Laid
//! end to end, most bins fall within one target, but a few straddle a cut between two.

use super::memory::{Memory, Scratch};
use super::source::Row;
use crate::Result;

/// Neighbouring bins whose rows are scattered to one space, in no particular order.
pub enum Group<'a, R> {
    /// The bins lie within one target, so their rows go straight to this part of it.
    Final(&'a mut [R]),
    Straddling(StraddlingBin<'a, R>),
}

/// A bin with at least one cut in it. Its rows are set aside, to be dealt again.
pub struct StraddlingBin<'a, R> {
    /// Where the rows wait.
    pub scratch: Scratch<'a, R>,
    /// The parts of targets that they must end up in.
    pub targets: Vec<&'a mut [R]>,
}

impl<R> Group<'_, R> {
    /// Where the scatter puts the group's rows. It has room for exactly those.
    pub fn space(&mut self) -> &mut [R] {
        match self {
            Self::Final(space) => space,
            Self::Straddling(bin) => bin.scratch.rows(),
        }
    }
}

/// All bins, gathered into groups.
pub struct Grouping<'a, R> {
    pub groups: Vec<Group<'a, R>>,
    /// For each bin, an index of `groups`.
    pub group_of_bin: Vec<u16>,
}

impl<'a, R: Row> Grouping<'a, R> {
    /// Lays bins of the given sizes over `targets`, which have room for exactly their rows.
    pub fn new(
        bin_sizes: impl Iterator<Item = usize>,
        mut targets: Vec<&'a mut [R]>,
        memory: &'a Memory<R>,
    ) -> Result<Self> {
        let mut groups = Vec::new();
        let mut group_of_bin = Vec::new();
        // The target that is being filled. Each shrinks from the front as groups take their parts.
        let mut current = 0;
        // The rows of the group that is being gathered, which has not taken its part yet.
        let mut gathered = 0;

        for size in bin_sizes {
            // A bin that runs past the end of the target ends the group before it.
            if gathered > 0 && gathered + size > targets[current].len() {
                groups.push(Group::Final(take_front(&mut targets[current], gathered)));
                gathered = 0;
            }
            if targets[current].is_empty() && size > 0 {
                current += 1;
            }

            debug_assert!(groups.len() <= u16::MAX.into());
            group_of_bin.push(groups.len() as u16);
            if gathered + size <= targets[current].len() {
                gathered += size;
            } else {
                let parts = take_across(&mut targets, &mut current, size);
                let bin = StraddlingBin {
                    scratch: memory.scratch(size)?,
                    targets: parts,
                };
                groups.push(Group::Straddling(bin));
            }
        }

        groups.push(Group::Final(take_front(&mut targets[current], gathered)));
        debug_assert!(
            targets.iter().all(|target| target.is_empty()),
            "every place gets a row"
        );
        Ok(Self {
            groups,
            group_of_bin,
        })
    }
}

/// Divides the space of every group among tasks, so that they can scatter at the same time.
///
/// It takes each task's count of rows in each bin, and gives each task its part of each group.
pub fn divide_spaces<'a, R>(
    groups: &'a mut [Group<R>],
    group_of_bin: &[u16],
    counts_by_task: &[Vec<u32>],
) -> Vec<Vec<&'a mut [R]>> {
    let mut unclaimed: Vec<&mut [R]> = groups.iter_mut().map(Group::space).collect();
    let mut spaces_by_task = Vec::with_capacity(counts_by_task.len());

    for counts in counts_by_task {
        let mut rows_by_group = vec![0; unclaimed.len()];
        for (&count, &group) in counts.iter().zip(group_of_bin) {
            rows_by_group[group as usize] += count as usize;
        }

        let claims = unclaimed.iter_mut().zip(rows_by_group);
        spaces_by_task.push(
            claims
                .map(|(space, rows)| take_front(space, rows))
                .collect(),
        );
    }
    spaces_by_task
}

/// Splits the first `count` places off `space`, which keeps the rest.
pub fn take_front<'a, T>(space: &mut &'a mut [T], count: usize) -> &'a mut [T] {
    space.split_off_mut(..count).expect("the rows were counted")
}

/// Splits `rows` places off the targets from number `current` on, which advances to the last of those
/// that it takes from.
fn take_across<'a, R>(
    targets: &mut [&'a mut [R]],
    current: &mut usize,
    mut rows: usize,
) -> Vec<&'a mut [R]> {
    let mut parts = Vec::new();
    while rows > 0 {
        if targets[*current].is_empty() {
            *current += 1;
        }
        let part = rows.min(targets[*current].len());
        parts.push(take_front(&mut targets[*current], part));
        rows -= part;
    }
    parts
}
