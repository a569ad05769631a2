//! Judges, from the times of the work so far, whether a card is worth opening and worth using.

use std::collections::HashMap;

use crate::Progress;

/// A batch is large if the CPU would take this long over it, which is a few trips to a card.
const LARGE_BATCH_SECONDS: f64 = 0.001;
/// A card is opened once the large batches that lie ahead would take the CPU this long. That is
/// about twice what it takes to open one and to compile its first kernels.
const WORTH_OPENING_SECONDS: f64 = 3.0;
/// A task goes to the card only once its large batches come to this much of the CPU's time. That is
/// about what it takes to compile its kernels.
const WORTH_COMPILING_SECONDS: f64 = 0.5;
/// The card may fall this far behind the CPU, since its first batches wait for their memory.
const ALLOWED_LOSS_SECONDS: f64 = 0.25;
/// It may lose this share of the CPU's working time too, so that it is tried again now and then.
const ALLOWED_LOSS_SHARE: f64 = 0.02;
/// The time that one thread is taken to need for a row, until the CPU has been timed.
const FIRST_GUESS_SECONDS_PER_ROW: f64 = 3e-9;
/// The CPU is timed only on batches of at least this many rows, as its start-up would count for too
/// much in others. The first guess has the weight of one such batch.
const MIN_TIMED_ROWS: u64 = 1 << 17;

/// The kinds of work, which take the CPU different times.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Measure,
    Rewrite,
}

/// A hash of all that some work needs kernels for.
pub type Task = u64;

/// The CPU's time for some rows of one kind of work.
#[derive(Clone, Copy)]
struct Pace {
    rows: f64,
    seconds: f64,
}

/// What the work so far says of the CPU and of the card.
pub struct Account {
    /// The pace of each kind of [`Work`].
    paces: [Pace; 2],
    /// The rows of all batches.
    rows_seen: u64,
    /// The time that the large batches among them would take the CPU, by their task.
    large_seconds: HashMap<Task, f64>,
    /// The time that the card has saved, less that of moving rows, plus what it may lose.
    credit_seconds: f64,
}

impl Account {
    /// Opens the account for a CPU with so many threads.
    pub fn new(threads: usize) -> Self {
        let rows = MIN_TIMED_ROWS as f64;
        let seconds = rows * FIRST_GUESS_SECONDS_PER_ROW / threads as f64;
        Self {
            paces: [Pace { rows, seconds }; 2],
            rows_seen: 0,
            large_seconds: HashMap::new(),
            credit_seconds: ALLOWED_LOSS_SECONDS,
        }
    }

    fn seconds_on_cpu(&self, work: Work, rows: u64) -> f64 {
        let pace = self.paces[work as usize];
        rows as f64 * pace.seconds / pace.rows
    }

    /// Notes a batch that is about to be done, and says whether it is large.
    pub fn note_batch(&mut self, work: Work, task: Task, rows: u64) -> bool {
        self.rows_seen += rows;
        let seconds = self.seconds_on_cpu(work, rows);
        let is_large = seconds >= LARGE_BATCH_SECONDS;
        if is_large {
            *self.large_seconds.entry(task).or_default() += seconds;
        }
        is_large
    }

    /// Whether to open the card, if the rest of the run is like its batches so far.
    pub fn is_worth_opening(&self, progress: &Progress) -> bool {
        let rows_ahead = progress.rows_expected() - progress.rows_done();
        let large_seconds: f64 = self.large_seconds.values().sum();
        let large_seconds_per_row = large_seconds / self.rows_seen.max(1) as f64;
        rows_ahead as f64 * large_seconds_per_row >= WORTH_OPENING_SECONDS
    }

    /// Whether to give the card a large batch of this task, which has been noted.
    pub fn may_use_card(&self, task: Task) -> bool {
        self.credit_seconds > 0.0 && self.large_seconds[&task] >= WORTH_COMPILING_SECONDS
    }

    pub fn add_cpu_work(&mut self, work: Work, rows: u64, seconds: f64) {
        self.credit_seconds += ALLOWED_LOSS_SHARE * seconds;
        if rows >= MIN_TIMED_ROWS {
            let pace = &mut self.paces[work as usize];
            pace.rows += rows as f64;
            pace.seconds += seconds;
        }
    }

    pub fn add_card_work(&mut self, work: Work, rows: u64, seconds: f64) {
        self.credit_seconds += self.seconds_on_cpu(work, rows) - seconds;
    }

    pub fn add_moving(&mut self, seconds: f64) {
        self.credit_seconds -= seconds;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLION: u64 = 1_000_000;
    const TASK: Task = 0;

    /// The account of a CPU that rewrites 100 million rows a second.
    fn timed_account() -> Account {
        let mut account = Account::new(2);
        account.add_cpu_work(Work::Rewrite, 100 * MILLION, 1.0);
        account
    }

    fn with_rows_ahead(rows: u64) -> Progress {
        let progress = Progress::default();
        progress.expect_more(rows);
        progress
    }

    #[test]
    fn a_card_is_opened_only_for_a_long_run_of_large_batches() {
        let mut large = timed_account();
        assert!(large.note_batch(Work::Rewrite, TASK, 10 * MILLION));
        assert!(large.is_worth_opening(&with_rows_ahead(1000 * MILLION)));
        assert!(!large.is_worth_opening(&with_rows_ahead(100 * MILLION)));

        let mut small = timed_account();
        for _ in 0..1000 {
            assert!(!small.note_batch(Work::Rewrite, TASK, 10_000));
        }
        assert!(!small.is_worth_opening(&with_rows_ahead(1000 * MILLION)));
    }

    #[test]
    fn a_card_that_loses_time_loses_little() {
        // Each batch takes the CPU 0.1 s. The card would take no time, but moving rows takes 0.3 s.
        let mut account = timed_account();
        let mut seconds = 0.0;
        for _ in 0..1000 {
            account.note_batch(Work::Rewrite, TASK, 10 * MILLION);
            if account.may_use_card(TASK) {
                account.add_moving(0.3);
                account.add_card_work(Work::Rewrite, 10 * MILLION, 0.0);
                seconds += 0.3;
            } else {
                account.add_cpu_work(Work::Rewrite, 10 * MILLION, 0.1);
                seconds += 0.1;
            }
        }
        assert!((101.0..103.0).contains(&seconds), "{seconds}");
    }

    #[test]
    fn a_card_that_saves_time_is_kept_but_not_given_a_brief_task() {
        let mut account = timed_account();
        account.note_batch(Work::Rewrite, TASK, 10 * MILLION);
        assert!(!account.may_use_card(TASK));

        account.note_batch(Work::Rewrite, TASK, 50 * MILLION);
        for _ in 0..1000 {
            account.add_moving(0.05);
            account.add_card_work(Work::Rewrite, 10 * MILLION, 0.01);
            assert!(account.may_use_card(TASK));
        }
    }
}
