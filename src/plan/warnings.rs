//! Warns of what a scenario allows but probably does not mean.

use indexmap::IndexSet;

use super::{Layout, Plan};

impl Plan {
    /// Says what is legal but probably not meant, or limits how far the result can be trusted.
    pub fn warnings(&self) -> Vec<String> {
        let whole = self.whole();
        let mut warnings = whole.idle_schedules();
        warnings.extend(whole.exhausted_feeds());
        warnings.extend_from_slice(&whole.filter_warnings);

        // Layouts that share a key share its warnings.
        let keys = whole.layouts.iter().flat_map(Layout::clustering_keys);
        let doubts: IndexSet<String> = keys.flat_map(|key| whole.doubts(key)).collect();
        warnings.extend(doubts);

        if self.whole.is_some() {
            let keys = whole.layouts.iter().flat_map(Layout::keys);
            let ties = keys.filter_map(|key| whole.hidden_ties(key, self.sample));
            warnings.extend(ties.collect::<IndexSet<String>>());
        }
        warnings
    }

    /// Warns of each feed, statement and rebuild that never fires in the run.
    fn idle_schedules(&self) -> Vec<String> {
        let mut idle = Vec::new();
        for (feed, schedule) in self.feeds.iter().enumerate() {
            if schedule.in_run == 0 {
                idle.push(self.feed_label(feed));
            }
        }
        for statement in &self.statements {
            if statement.schedule.in_run == 0 {
                idle.push(format!("statement `{}`", statement.name));
            }
        }
        for layout in &self.layouts {
            for write in layout.writes() {
                if write.schedule.in_run == 0 {
                    idle.push(format!("a rebuild in layout `{}`", layout.name));
                }
            }
        }

        let warning = |name| {
            format!(
                "{name} never fires before `end`, so its cost is left out. \
                 A schedule first fires one `every` after `from`"
            )
        };
        idle.into_iter().map(warning).collect()
    }

    /// Warns of each feed that has replayed all its files before its last firing.
    fn exhausted_feeds(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (feed, schedule) in self.feeds.iter().enumerate() {
            if self.spec.load[feed].files.is_none() || schedule.in_run == 0 {
                continue;
            }
            if !self.loads.lasts_to_the_end(feed) {
                warnings.push(format!(
                    "{} runs out of files before `end`, so its monthly cost reads too low. \
                     Give an earlier `end`, or fire less often",
                    self.feed_label(feed)
                ));
            }
        }
        warnings
    }

    /// Names a feed in a warning: by its name if it has one, and by its index if not.
    fn feed_label(&self, feed: usize) -> String {
        match &self.spec.load[feed].name {
            Some(name) => format!("load `{}`", name.0),
            None => format!("load {feed}"),
        }
    }
}
