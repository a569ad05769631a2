//! Decides when a checkpoint is worth what it costs.
//!
//! Now and then a run takes a *look*: it estimates the size of a checkpoint, and writes one if it can
//! afford to. Times are in seconds since this process started or resumed the run.

/// The share of a run's time that checkpoints are planned to take.
const PLANNED_SHARE: f64 = 0.03;
/// A checkpoint is given up once it brings that share to this.
const UTMOST_SHARE: f64 = 0.04;
/// The least time between two checkpoints, and between two looks.
const LEAST_GAP: f64 = 20.0;
/// The disk's speed, until checkpoints show otherwise.
const FIRST_GUESS: Throughput = Throughput {
    bytes: 50e6,
    seconds: 0.25,
};
/// A checkpoint that was given up is taken to have needed this many times as long as it was given.
const GIVEN_UP_FACTOR: f64 = 2.0;

/// What came of a look.
pub enum Attempt {
    /// No checkpoint was written.
    NotMade,
    /// A checkpoint of about this many bytes was written.
    Saved(u64),
    /// One of about this many bytes was begun, and ran past its deadline.
    GivenUp(u64),
}

/// Some bytes, and the time that it takes to write them.
struct Throughput {
    bytes: f64,
    seconds: f64,
}

/// Keeps account of the time that a run's checkpoints take.
pub struct Pace {
    /// The time between checkpoints, if the user has set it. It is kept to, whatever the cost.
    fixed_gap: Option<f64>,
    last_saved: f64,
    last_looked: f64,
    /// The time that has gone on checkpoints, and on looks that led to none.
    seconds_spent: f64,
    /// The sum of the first guess and of each checkpoint that showed the disk's speed.
    throughput: Throughput,
}

impl Pace {
    pub fn new(fixed_gap: Option<f64>) -> Self {
        Self {
            fixed_gap,
            last_saved: 0.0,
            last_looked: 0.0,
            seconds_spent: 0.0,
            throughput: FIRST_GUESS,
        }
    }

    /// Tells whether it is time for a look. A layout that has just ended leaves little to save, so
    /// that is worth one however recent the last was.
    pub fn should_look(&self, now: f64, layout_ended: bool) -> bool {
        let last = if layout_ended {
            self.last_saved
        } else {
            self.last_looked
        };
        now - last >= self.fixed_gap.unwrap_or(LEAST_GAP)
    }

    /// Tells whether a checkpoint of this size would keep them all within their planned share.
    pub fn affords(&self, now: f64, bytes: u64) -> bool {
        let seconds = bytes as f64 * self.throughput.seconds / self.throughput.bytes;
        self.fixed_gap.is_some() || self.seconds_spent + seconds <= PLANNED_SHARE * now
    }

    /// Gives the time at which to give up on a checkpoint that begins `now`, should the disk be
    /// slower than it seemed. With a fixed gap there is none.
    pub fn deadline(&self, now: f64) -> Option<f64> {
        match self.fixed_gap {
            Some(_) => None,
            None => Some(now + UTMOST_SHARE * now - self.seconds_spent),
        }
    }

    /// Records a look that has just ended, and learns the disk's speed from it.
    pub fn looked(&mut self, began: f64, now: f64, attempt: Attempt) {
        let seconds = now - began;
        self.last_looked = now;
        self.seconds_spent += seconds;

        match attempt {
            Attempt::NotMade => {}
            Attempt::Saved(bytes) => {
                self.last_saved = now;
                // A small one shows how long the disk takes to answer, and not how fast it writes.
                if bytes as f64 > FIRST_GUESS.bytes {
                    self.learn(bytes, seconds);
                }
            }
            Attempt::GivenUp(bytes) => self.learn(bytes, GIVEN_UP_FACTOR * seconds),
        }
    }

    fn learn(&mut self, bytes: u64, seconds: f64) {
        self.throughput.bytes += bytes as f64;
        self.throughput.seconds += seconds;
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
            bytes_per_second in prop_oneof![5e6..200e6f64, 200e6..5e9f64],
            latency in 0.0..0.1f64,
            most_bytes in 1e3..40e9,
            layout_seconds in 5u32..3000,
        ) {
            let mut pace = Pace::new(None);
            let mut now = 0.0;
            let mut saves = vec![0.0];

            for seconds_worked in 1..50_000 {
                now += 1.0;
                // Rows pile up through each layout, and go when it ends.
                let into_layout = seconds_worked % layout_seconds;
                let bytes = most_bytes * f64::from(into_layout) / f64::from(layout_seconds);

                if pace.should_look(now, into_layout == 0) {
                    let began = now;
                    let done = now + latency + bytes / bytes_per_second;
                    let deadline = pace.deadline(now).unwrap();
                    let attempt = if !pace.affords(now, bytes as u64) {
                        Attempt::NotMade
                    } else if deadline < done {
                        now = deadline;
                        Attempt::GivenUp(bytes as u64)
                    } else {
                        now = done;
                        saves.push(done);
                        Attempt::Saved(bytes as u64)
                    };
                    pace.looked(began, now, attempt);
                }
                prop_assert!(now - f64::from(seconds_worked) < 0.05 * now);
            }

            saves.push(now);
            let slowest_save = latency + most_bytes / bytes_per_second.min(200e6);
            let longest_gap = 2.0 * LEAST_GAP + 10.0 * slowest_save / PLANNED_SHARE;
            prop_assert!(saves.windows(2).all(|pair| pair[1] - pair[0] <= longest_gap));
        }
    }
}
