//! Finds the overlaps and the depth of intervals in one pass over their sorted ends. The twin of
//! `shaders/depth_*.wgsl`.

use crate::engine::{Ends, Overlap};

/// An opening at which more intervals were open than at any later one so far.
struct Peak {
    /// Where it lies among the sorted ends.
    position: u32,
    open_intervals: u32,
}

/// Finds, for each interval, how many others it meets and the most that cover one of its points.
pub fn sweep(intervals: &[Ends]) -> Vec<Overlap> {
    // The index of the interval that each of the sorted ends belongs to.
    let mut interval_at = vec![0; 2 * intervals.len()];
    for (index, ends) in intervals.iter().enumerate() {
        for &position in ends {
            interval_at[position as usize] = index as u32;
        }
    }

    let mut results = vec![
        Overlap {
            overlaps: 0,
            depth: 0
        };
        intervals.len()
    ];
    // Each peak is lower than the one before, so the first from any position on is the highest.
    let mut peaks: Vec<Peak> = Vec::new();
    let mut opened = 0;
    let mut closed = 0;

    for (position, &index) in (0..).zip(&interval_at) {
        let [opening, _] = intervals[index as usize];
        let result = &mut results[index as usize];

        if position == opening {
            opened += 1;
            // Until the interval closes, this field keeps the number that closed before it opened.
            result.overlaps = closed;

            let open_intervals = opened - closed;
            while peaks
                .last()
                .is_some_and(|peak| peak.open_intervals <= open_intervals)
            {
                peaks.pop();
            }
            peaks.push(Peak {
                position,
                open_intervals,
            });
        } else {
            closed += 1;
            // It meets all that have opened by now, except itself and those that closed too early.
            let closed_too_early = result.overlaps;
            result.overlaps = opened - closed_too_early - 1;

            let highest_peak = peaks.partition_point(|peak| peak.position < opening);
            result.depth = peaks[highest_peak].open_intervals;
        }
    }
    results
}
