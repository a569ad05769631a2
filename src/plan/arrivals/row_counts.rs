//! How many rows a feed, which is one `[[load]]`, writes at each firing of its schedule.

use super::AlikeLoads;
use crate::base::time::DAY;
use crate::plan::{MAX_ROWS, Schedule, too_many_rows};
use crate::spec::sections;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;

/// The microseconds of an average year.
const YEAR: f64 = 365.25 * DAY as f64;
/// A limit on the weight of one firing, so that the weights of a whole schedule sum within 128
/// bits.
const MAX_WEIGHT: f64 = 1e24;
/// A sum of weights with this many bits can be multiplied by any count of rows within 128 bits.
const WEIGHT_BITS: u32 = 80;

/// The rows of a feed's firings in the run, before any sampling. Firings are numbered from 1. A sum
/// that would overflow stays at `u64::MAX`.
#[derive(Debug)]
pub enum RowCounts {
    /// Each firing has the same number of rows.
    Alike { rows: u64, firings: u64 },
    /// `total` rows are shared as evenly as they can be among `shares` firings, of which the first
    /// `firings` are in the run.
    Shared {
        total: u64,
        shares: u64,
        firings: u64,
    },
    /// For each firing, its rows and those of all before it. Only counts that follow no simple rule
    /// are listed: those that grow, are shared among months, or depend on files.
    Listed(Vec<u64>),
}

impl RowCounts {
    /// Works out the rows that a `[[load]]` asks for. One that replays a file at each firing asks
    /// for none.
    pub fn asked_for(entry: &Spanned<sections::Load>, schedule: &Schedule) -> Checked<Self> {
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
            (None, None) if section.files.is_some() => Ok(Self::Alike {
                rows: 0,
                firings: schedule.in_run,
            }),
            (None, None) => Err(Problem::at(entry, "this load has no rows")
                .help("add rows (for each firing), total_rows or files")),
        }
    }

    /// Lists the given rows of each firing.
    pub fn listed(counts: impl IntoIterator<Item = u64>) -> Self {
        let mut rows_so_far: u64 = 0;
        let totals = counts.into_iter().map(|rows| {
            rows_so_far = rows_so_far.saturating_add(rows);
            rows_so_far
        });
        Self::Listed(totals.collect())
    }

    /// Counts the firings that it knows. Any later ones have no rows.
    pub fn firings(&self) -> u64 {
        match self {
            Self::Alike { firings, .. } | Self::Shared { firings, .. } => *firings,
            Self::Listed(totals) => totals.len() as u64,
        }
    }

    /// Adds up the rows of the firings up to and including this one.
    pub fn up_to(&self, firing: u64) -> u64 {
        let firing = firing.min(self.firings());
        match self {
            _ if firing == 0 => 0,
            Self::Alike { rows, .. } => rows.saturating_mul(firing),
            Self::Shared { total, shares, .. } => {
                (u128::from(*total) * u128::from(firing) / u128::from(*shares)) as u64
            }
            Self::Listed(totals) => totals[firing as usize - 1],
        }
    }

    /// Gives the rows of one firing.
    pub fn at(&self, firing: u64) -> u64 {
        self.up_to(firing) - self.up_to(firing - 1)
    }

    /// Adds up the rows of all the firings.
    pub fn total(&self) -> u64 {
        self.up_to(self.firings())
    }

    /// Whether every firing is known to have as many rows as any other.
    pub fn are_all_alike(&self) -> bool {
        matches!(self, Self::Alike { .. })
    }

    /// Gives the memory that its list takes, if it has one.
    pub fn listed_bytes(&self) -> u64 {
        match self {
            Self::Alike { .. } | Self::Shared { .. } => 0,
            Self::Listed(totals) => size_of_val(totals.as_slice()) as u64,
        }
    }

    /// Lists the sizes of the firings that have rows, for a feed with so many `writers`.
    pub fn sizes(&self, writers: u64) -> impl Iterator<Item = AlikeLoads> {
        let alike = move |count: u64, rows: u64| AlikeLoads {
            count,
            rows,
            writers,
        };
        let sizes: Box<dyn Iterator<Item = AlikeLoads>> = match *self {
            Self::Alike { rows, firings } => Box::new([alike(firings, rows)].into_iter()),
            Self::Shared {
                total,
                shares,
                firings,
            } => {
                // Each firing has the even share rounded down, or one row more.
                let least_rows = total / shares;
                let larger_count = self.total() - least_rows * firings;
                let smaller = alike(firings - larger_count, least_rows);
                let larger = alike(larger_count, least_rows + 1);
                Box::new([smaller, larger].into_iter())
            }
            Self::Listed(_) => {
                Box::new((1..=self.firings()).map(move |firing| alike(1, self.at(firing))))
            }
        };
        sizes.filter(|alike| alike.count > 0 && alike.rows > 0)
    }
}

/// A feed whose rate of rows compounds over time, unless its growth is zero.
struct GrowingFeed<'a> {
    schedule: &'a Schedule,
    /// 0.3 stands for 30% more rows each year.
    yearly_growth: f64,
}

impl GrowingFeed<'_> {
    /// Returns the rows of each firing, given those of the first.
    fn grow_from(&self, first_rows: u64) -> RowCounts {
        let firings = self.schedule.in_run;
        if self.yearly_growth == 0.0 {
            return RowCounts::Alike {
                rows: first_rows,
                firings,
            };
        }

        let rows_at = |firing| libm::round(first_rows as f64 * self.growth_at(firing)) as u64;
        RowCounts::listed((1..=firings).map(rows_at))
    }

    /// Divides exactly `total` rows among the firings, even those after the end of the run.
    fn share_out(&self, total: u64) -> RowCounts {
        let shares = self.schedule.count;
        let firings = self.schedule.in_run;
        let weights_differ = self.yearly_growth != 0.0 || self.schedule.has_months();

        // A schedule that never fires has nothing to divide by, and gets an empty list.
        if weights_differ || shares == 0 {
            self.share_by_weight(total)
        } else if total.is_multiple_of(shares) {
            let rows = total / shares;
            RowCounts::Alike { rows, firings }
        } else {
            RowCounts::Shared {
                total,
                shares,
                firings,
            }
        }
    }

    /// Divides `total` rows among the firings in proportion to their weights.
    fn share_by_weight(&self, total: u64) -> RowCounts {
        let all_firings = 1..=self.schedule.count;
        let total_weight: u128 = all_firings.map(|firing| self.weight(firing)).sum();

        // Weights are scaled down only where the product would not fit, which takes absurd growth.
        let bits = u128::BITS - total_weight.leading_zeros();
        let shift = bits.saturating_sub(WEIGHT_BITS);

        // It is the running total that is rounded, so that no row is lost to rounding.
        let mut weight_so_far = 0;
        let totals = (1..=self.schedule.in_run).map(|firing| {
            weight_so_far += self.weight(firing);
            (u128::from(total) * (weight_so_far >> shift) / (total_weight >> shift)) as u64
        });
        RowCounts::Listed(totals.collect())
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
