//! Decides when a checkpoint is worth what it costs. Times are seconds since the sitting began.

/// Of a run's time, the most that checkpoints take. It leaves room for a poor estimate under 5%.
const SHARE: f64 = 0.03;
/// The least time between two checkpoints, and between two looks at what one would cost.
const GAP: f64 = 20.0;
/// Until checkpoints show otherwise, this many bytes are taken to need this many seconds.
const GUESS: (f64, f64) = (50e6, 0.25);

pub struct Pace {
    every: Option<f64>,
    last_saved: f64,
    last_looked: f64,
    /// On checkpoints, and on looks that led to none.
    spent: f64,
    /// Bytes and seconds.
    written: (f64, f64),
}

impl Pace {
    /// With `every`, it keeps to that whatever the cost.
    pub fn new(every: Option<f64>) -> Self {
        Self { every, last_saved: 0.0, last_looked: 0.0, spent: 0.0, written: GUESS }
    }

    /// A layout that has just ended leaves little to save, so that is a good time to look.
    pub fn should_look(&self, now: f64, layout_ended: bool) -> bool {
        now - if layout_ended { self.last_saved } else { self.last_looked }
            >= self.every.unwrap_or(GAP)
    }

    pub fn affords(&self, now: f64, bytes: u64) -> bool {
        let cost = bytes as f64 * self.written.1 / self.written.0;
        self.every.is_some() || self.spent + cost <= SHARE * now
    }

    /// A look took from `began` until `now`, with writing these bytes if it `saved` any.
    pub fn looked(&mut self, began: f64, now: f64, saved: Option<u64>) {
        (self.last_looked, self.spent) = (now, self.spent + now - began);
        self.last_saved = saved.map_or(self.last_saved, |_| now);
        // A small one shows how long the disk takes to answer, and not how fast it writes.
        if let Some(bytes) = saved.map(|bytes| bytes as f64).filter(|&bytes| bytes > GUESS.0) {
            self.written = (self.written.0 + bytes, self.written.1 + now - began);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn checkpoints_come_regularly_and_take_under_a_twentieth(
            rate in 130e6..5e9f64, latency in 0.0..0.1f64, most_bytes in 1e3..40e9, layout_seconds in 5u32..3000,
        ) {
            let (mut pace, mut now, mut saves) = (Pace::new(None), 0.0, vec![0.0]);
            for worked in 1..50_000 {
                now += 1.0;
                // Rows pile up through each layout, and go when it ends.
                let bytes = most_bytes * f64::from(worked % layout_seconds) / f64::from(layout_seconds);
                if pace.should_look(now, worked % layout_seconds == 0) {
                    let (began, saved) = (now, pace.affords(now, bytes as u64).then_some(bytes as u64));
                    now += saved.map_or(0.0, |_| latency + bytes / rate);
                    saves.extend(saved.map(|_| now));
                    pace.looked(began, now, saved);
                }
                prop_assert!(now - f64::from(worked) < 0.05 * now);
            }
            saves.push(now);
            let longest = 2.0 * (GAP + (latency + most_bytes / rate.min(200e6)) / SHARE);
            prop_assert!(saves.windows(2).all(|pair| pair[1] - pair[0] <= longest));
        }
    }
}
