//! Decides when a checkpoint is worth what it costs. Times are seconds since the sitting began.

/// Of a run's time: the share that checkpoints are planned to take, and that at which one is given up.
const SHARE: f64 = 0.03;
const UTMOST_SHARE: f64 = 0.04;
/// The least time between two checkpoints, and between two looks at what one would cost.
const GAP: f64 = 20.0;
/// Until checkpoints show otherwise, this many bytes are taken to need this many seconds.
const GUESS: (f64, f64) = (50e6, 0.25);

/// What came of a look. Bytes are as estimated.
pub enum Attempt {
    NotMade,
    Saved(u64),
    GivenUp(u64),
}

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
        Self {
            every,
            last_saved: 0.0,
            last_looked: 0.0,
            spent: 0.0,
            written: GUESS,
        }
    }

    /// A layout that has just ended leaves little to save, so that is a good time to look.
    pub fn should_look(&self, now: f64, layout_ended: bool) -> bool {
        now - if layout_ended {
            self.last_saved
        } else {
            self.last_looked
        } >= self.every.unwrap_or(GAP)
    }

    pub fn affords(&self, now: f64, bytes: u64) -> bool {
        let cost = bytes as f64 * self.written.1 / self.written.0;
        self.every.is_some() || self.spent + cost <= SHARE * now
    }

    /// When to give up on one that begins `now`, should the disk be slower than it seemed.
    pub fn deadline(&self, now: f64) -> Option<f64> {
        self.every
            .is_none()
            .then_some(now + UTMOST_SHARE * now - self.spent)
    }

    pub fn looked(&mut self, began: f64, now: f64, attempt: Attempt) {
        let took = now - began;
        (self.last_looked, self.spent) = (now, self.spent + took);
        if let Attempt::Saved(_) = attempt {
            self.last_saved = now;
        }
        let (bytes, seconds) = match attempt {
            // A small one shows how long the disk takes to answer, and not how fast it writes.
            Attempt::Saved(bytes) if bytes as f64 > GUESS.0 => (bytes, took),
            Attempt::GivenUp(bytes) => (bytes, 2.0 * took),
            _ => return,
        };
        self.written = (self.written.0 + bytes as f64, self.written.1 + seconds);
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
            rate in prop_oneof![5e6..200e6f64, 200e6..5e9f64], latency in 0.0..0.1f64, most_bytes in 1e3..40e9, layout_seconds in 5u32..3000,
        ) {
            let (mut pace, mut now, mut saves) = (Pace::new(None), 0.0, vec![0.0]);
            for worked in 1..50_000 {
                now += 1.0;
                // Rows pile up through each layout, and go when it ends.
                let bytes = most_bytes * f64::from(worked % layout_seconds) / f64::from(layout_seconds);
                if pace.should_look(now, worked % layout_seconds == 0) {
                    let (began, done) = (now, now + latency + bytes / rate);
                    let attempt;
                    (now, attempt) = match pace.deadline(now).unwrap() {
                        _ if !pace.affords(now, bytes as u64) => (now, Attempt::NotMade),
                        deadline if deadline < done => (deadline, Attempt::GivenUp(bytes as u64)),
                        _ => (*saves.push_mut(done), Attempt::Saved(bytes as u64)),
                    };
                    pace.looked(began, now, attempt);
                }
                prop_assert!(now - f64::from(worked) < 0.05 * now);
            }
            saves.push(now);
            let longest = 2.0 * GAP + 10.0 * (latency + most_bytes / rate.min(200e6)) / SHARE;
            prop_assert!(saves.windows(2).all(|pair| pair[1] - pair[0] <= longest));
        }
    }
}
