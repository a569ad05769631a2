//! Overlaps and depth in one pass over the sorted ends. The twin of `shaders/depth_*.wgsl`.

use crate::engine::{Ends, Overlap};

pub fn sweep(intervals: &[Ends]) -> Vec<Overlap> {
    let mut owners = vec![0; 2 * intervals.len()];
    for (owner, ends) in intervals.iter().enumerate() {
        ends.iter()
            .for_each(|&end| owners[end as usize] = owner as u32);
    }
    let mut found = vec![
        Overlap {
            overlaps: 0,
            depth: 0
        };
        intervals.len()
    ];
    // The cover at each opening that no later one has reached: the first from any point is the peak.
    let mut peaks: Vec<(u32, u32)> = Vec::new();
    let (mut opened, mut closed) = (0, 0);
    for (at, &owner) in (0..).zip(&owners) {
        let (open, found) = (intervals[owner as usize][0], &mut found[owner as usize]);
        if at == open {
            opened += 1;
            found.overlaps = closed;
            let cover = opened - closed;
            while peaks.pop_if(|&mut (_, peak)| peak <= cover).is_some() {}
            peaks.push((at, cover));
        } else {
            closed += 1;
            found.overlaps = opened - found.overlaps - 1;
            found.depth = peaks[peaks.partition_point(|&(from, _)| from < open)].1;
        }
    }
    found
}
