//! How many rows a feed, which is one `[[load]]`, writes at each firing of its schedule.

use crate::base::time::DAY;
use crate::plan::{MAX_ROWS, Schedule, too_many_rows};
use crate::spec::sections;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;

const YEAR: f64 = 365.25 * DAY as f64;
/// A limit on the weight of one firing, so that the weights of a whole schedule sum within 128
/// bits.
const MAX_WEIGHT: f64 = 1e24;
/// A sum of weights with this many bits can be multiplied by any count of rows within 128 bits.
const WEIGHT_BITS: u32 = 80;

/// Returns the rows of each firing, in order. A feed that replays a file at each firing asks for
/// `u64::MAX`, and later gets as many as the file has.
pub fn row_counts(entry: &Spanned<sections::Load>, schedule: &Schedule) -> Checked<Vec<u64>> {
    let section = entry.get_ref();
    let feed = GrowingFeed {
        schedule,
        yearly_growth: section.yearly_growth.0,
    };

    match (&section.rows, &section.total_rows) {
        (Some(rows), None) => Ok(feed.grow_from(rows.get_ref().0)),
        (None, Some(total)) => {
            if total.get_ref().0 > MAX_ROWS {
                return Err(Problem::at(total, too_many_rows()));
            }
            Ok(feed.share_out(total.get_ref().0))
        }
        (Some(_), Some(total)) => Err(Problem::at(
            total,
            "a load has `rows` or `total_rows`, not both",
        )),
        (None, None) if section.files.is_some() => Ok(vec![u64::MAX; schedule.count as usize]),
        (None, None) => Err(Problem::at(entry, "this load has no rows")
            .help("add rows (for each firing), total_rows or files")),
    }
}

/// A feed whose rate of rows compounds over time.
struct GrowingFeed<'a> {
    schedule: &'a Schedule,
    /// 0.3 stands for 30% more rows each year.
    yearly_growth: f64,
}

impl GrowingFeed<'_> {
    /// Returns the rows of each firing, given those of the first.
    fn grow_from(&self, first_rows: u64) -> Vec<u64> {
        (1..=self.schedule.count)
            .map(|firing| libm::round(first_rows as f64 * self.growth_at(firing)) as u64)
            .collect()
    }

    /// Divides exactly `total_rows` among the firings, in proportion to their weights.
    fn share_out(&self, total_rows: u64) -> Vec<u64> {
        let firings = 1..=self.schedule.count;
        let total_weight: u128 = firings.clone().map(|firing| self.weight(firing)).sum();

        // Weights are scaled down only where the product would not fit, which takes absurd growth.
        let bits = u128::BITS - total_weight.leading_zeros();
        let shift = bits.saturating_sub(WEIGHT_BITS);

        // It is the running total that is rounded, so that no row is lost to rounding.
        let mut counts = Vec::with_capacity(self.schedule.count as usize);
        let mut weight_so_far = 0;
        let mut rows_so_far = 0;
        for firing in firings {
            weight_so_far += self.weight(firing);
            let rows_due = (u128::from(total_rows) * (weight_so_far >> shift)
                / (total_weight >> shift)) as u64;
            counts.push(rows_due - rows_so_far);
            rows_so_far = rows_due;
        }
        debug_assert!(counts.is_empty() || rows_so_far == total_rows);
        counts
    }

    /// Returns the weight of a firing: the time since the one before it, scaled by the growth so
    /// far.
    fn weight(&self, firing: u64) -> u128 {
        let elapsed = self.schedule.firing(firing) - self.schedule.firing(firing - 1);
        let weight = elapsed.max(1) as f64 * self.growth_at(firing);
        weight.min(MAX_WEIGHT) as u128
    }

    /// Returns the factor by which the feed has grown between its first firing and this one.
    fn growth_at(&self, firing: u64) -> f64 {
        let elapsed = self.schedule.firing(firing) - self.schedule.firing(1);
        libm::pow(1.0 + self.yearly_growth, elapsed as f64 / YEAR)
    }
}
