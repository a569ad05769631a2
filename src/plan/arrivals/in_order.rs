//! Merges the schedules of the feeds as it goes, to give their loads in commit order.

use serde::{Deserialize, Serialize};

use super::feed::Feed;
use super::{Load, Loads};

/// One firing of a feed. The one that commits first is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Firing {
    pub time: i64,
    /// The index of its feed among those of the [`Loads`].
    pub feed: usize,
    /// Which of that feed's firings it is, counting from 1.
    pub number: u64,
}

impl Firing {
    /// Gives the firing with this `number` of a `feed`, which has this `index`.
    pub fn of(feed: &Feed, index: usize, number: u64) -> Self {
        Self {
            time: feed.schedule.firing(number),
            feed: index,
            number,
        }
    }

    /// Gives the firing that follows so many `earlier` ones, unless the feed's rows are at an end.
    pub fn after(feed: &Feed, index: usize, earlier: u64) -> Option<Self> {
        (earlier < feed.rows.firings()).then(|| Self::of(feed, index, earlier + 1))
    }

    /// Counts the firings that commit before this one, of a `feed` that has this `index`.
    pub fn count_earlier(self, feed: &Feed, index: usize) -> u64 {
        if index < self.feed {
            feed.firings_by(self.time)
        } else {
            feed.firings_by(self.time - 1)
        }
    }
}

/// A place among the loads, from which they can be listed again.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Bookmark {
    next: Firing,
    /// The earliest later firing of any other feed. Until then, no other feed need be looked at.
    rival: Option<Firing>,
    /// The real rows of all the firings before `next`.
    real_rows_before: u64,
    /// The same in the sample, which is the id of the next row.
    next_id: u64,
}

/// Lists loads in commit order.
#[derive(Clone)]
pub struct InOrder<'a> {
    loads: &'a Loads,
    /// Where it has got to. This is `None` once no firing is left.
    pub bookmark: Option<Bookmark>,
}

impl Loads {
    /// Lists the loads from a bookmark on.
    pub fn resume(&self, bookmark: Bookmark) -> InOrder<'_> {
        InOrder {
            loads: self,
            bookmark: Some(bookmark),
        }
    }

    /// Lists the loads that commit at or after `time`.
    pub(super) fn since(&self, time: i64) -> InOrder<'_> {
        let feeds = self.feeds.iter().enumerate();
        let first = feeds
            .filter_map(|(index, feed)| Firing::after(feed, index, feed.firings_by(time - 1)))
            .min();

        let real_rows_before = self.real_rows_by(time - 1);
        InOrder {
            loads: self,
            bookmark: first.map(|next| Bookmark {
                next,
                rival: self.rival_of(next),
                real_rows_before,
                next_id: self.sample.thin(real_rows_before),
            }),
        }
    }

    /// Finds the earliest firing after this one of any other feed.
    fn rival_of(&self, firing: Firing) -> Option<Firing> {
        let feeds = self.feeds.iter().enumerate();
        let others = feeds.filter(|&(index, _)| index != firing.feed);
        others
            .filter_map(|(index, feed)| {
                Firing::after(feed, index, firing.count_earlier(feed, index))
            })
            .min()
    }
}

impl<'a> InOrder<'a> {
    /// Moves past one firing, and gives its load, which may have no rows.
    fn take_firing(&mut self) -> Option<Load<'a>> {
        let loads = self.loads;
        let bookmark = self.bookmark?;
        let firing = bookmark.next;
        let source = &loads.feeds[firing.feed];

        let real_rows = source.rows.at(firing.number);
        let real_rows_before = bookmark.real_rows_before.saturating_add(real_rows);
        let next_id = loads.sample.thin(real_rows_before);

        let of_same_feed = Firing::after(source, firing.feed, firing.number);
        let next = of_same_feed.into_iter().chain(bookmark.rival).min();
        self.bookmark = next.map(|next| Bookmark {
            next,
            rival: if next.feed == firing.feed {
                bookmark.rival
            } else {
                loads.rival_of(next)
            },
            real_rows_before,
            next_id,
        });

        Some(Load {
            ids: bookmark.next_id..next_id,
            firing,
            source,
        })
    }
}

impl<'a> Iterator for InOrder<'a> {
    type Item = Load<'a>;

    fn next(&mut self) -> Option<Load<'a>> {
        loop {
            let load = self.take_firing()?;
            if load.rows() > 0 {
                return Some(load);
            }
        }
    }
}
