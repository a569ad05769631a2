//! What `advise` must know of a table beyond its rows: what kind it is, what writes it, and what
//! its owner is able to change.

use serde::{Deserialize, Serialize};

use super::units::{Amount, Period, Share, Text, reads, spelling};

/// Declares an enum that a scenario writes as one of a few words, in any case.
macro_rules! words {
    ($type:ty, $what:literal, $example:literal, { $($word:pat => $variant:ident,)* }) => {
        reads!($type, $what, $example, |value| {
            match value.as_str()?.to_lowercase().replace([' ', '-'], "_").as_str() {
                $($word => Some(Self::$variant),)*
                _ => None,
            }
        });
    };
}

/// The `[advice]` section. Whatever it does not allow is ruled out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Allowances {
    /// Whether the table may be sorted with INSERT OVERWRITE.
    pub overwrite: bool,
    /// Whether loads can be made to sort their rows.
    pub sort_loads: bool,
    /// How long loads may be held back, to commit them together.
    pub max_delay: Period,
    /// The account's edition. Search optimization needs Enterprise or higher.
    pub edition: Edition,
    /// A smaller saving is not worth a change. By default, 5% and $100 a year.
    pub min_saving: MinSaving,
    /// What reads the table but is not in this scenario. While there is any, its order is kept.
    pub missing: Vec<Text>,
}

/// Snowflake's editions, from the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Edition {
    /// It has no search optimization.
    #[default]
    Standard,
    /// The least edition that has search optimization.
    Enterprise,
    /// For advice, it is the same as Enterprise.
    BusinessCritical,
    /// Virtual Private Snowflake. For advice, it is the same as Enterprise.
    Vps,
}
words!(Edition, "an edition", "\"standard\", \"enterprise\", \"business critical\" or \"vps\"", {
    "standard" => Standard,
    "enterprise" => Enterprise,
    "business_critical" => BusinessCritical,
    "vps" => Vps,
});

/// The least that a change must save in twelve months. It must pass both limits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MinSaving {
    /// The least saving as a share of today's cost.
    pub share: f64,
    /// The least saving in dollars.
    pub dollars: f64,
}
reads!(
    MinSaving,
    "a saving",
    "\"5%\", \"$100\", or both as { share = 0.05, dollars = 100 }",
    MinSaving::read
);

impl Default for MinSaving {
    fn default() -> Self {
        Self {
            share: 0.05,
            dollars: 100.0,
        }
    }
}

impl MinSaving {
    /// Reads a table of limits, or one limit. One alone stands for both, so that `0` asks for any saving at all.
    fn read(value: &toml::Value) -> Option<Self> {
        if let Some(limits) = value.as_table() {
            let mut saving = Self::default();
            for (name, limit) in limits {
                match name.as_str() {
                    "share" => saving.share = Share::deserialize(limit.clone()).ok()?.0,
                    "dollars" => saving.dollars = Amount::deserialize(limit.clone()).ok()?.0,
                    _ => return None,
                }
            }
            return Some(saving);
        }

        let amount = |text: &str| text.parse().ok().map(|Amount(amount)| amount);
        let of_share = |share| Self {
            share,
            dollars: 0.0,
        };
        let of_dollars = |dollars| Self {
            share: 0.0,
            dollars,
        };

        let text = spelling(value)?;
        let text = text.trim();
        if let Some(percent) = text.strip_suffix('%') {
            let share = amount(percent)? / 100.0;
            return (share <= 1.0).then_some(of_share(share));
        }
        if let Some(dollars) = text.strip_prefix('$') {
            return amount(dollars).map(of_dollars);
        }

        // Nobody sets a limit in cents, so a number under 1 is a share, as in other fields.
        match amount(text)? {
            share @ ..1.0 => Some(of_share(share)),
            dollars => Some(of_dollars(dollars)),
        }
    }

    /// The limit in dollars, for a table that costs `today` in twelve months.
    pub fn dollars_at(self, today: f64) -> f64 {
        self.dollars.max(self.share * today)
    }
}

/// The kinds of Snowflake table, which differ in the statements that they take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TableKind {
    /// Permanent, transient or temporary.
    #[default]
    Standard,
    /// Snowflake writes it from a query, and it takes no DML.
    Dynamic,
    /// An Iceberg table in Snowflake's own catalog.
    Iceberg,
    /// Snowflake writes its telemetry here. It takes a key, but no INSERT.
    Event,
    /// It is ordered by its primary key, and takes no clustering key.
    Hybrid,
    /// Something else keeps its files: an external table, or Iceberg in another catalog.
    External,
}
words!(
    TableKind,
    "a kind of table",
    "\"standard\", \"dynamic\", \"iceberg\", \"event\", \"hybrid\" or \"external\"",
    {
        "standard" => Standard,
        "dynamic" => Dynamic,
        "iceberg" => Iceberg,
        "event" => Event,
        "hybrid" => Hybrid,
        "external" => External,
    }
);

/// How dbt writes a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Materialization {
    /// Each run creates the table again, with whatever key and order the model has then.
    Table,
    /// Each run writes into the table as it is, unsorted, and leaves its key alone.
    Incremental,
}
words!(Materialization, "a dbt materialization", "\"table\" or \"incremental\"", {
    "table" => Table,
    "incremental" => Incremental,
});

/// What writes a load's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Loader {
    /// An INSERT or a MERGE, on a warehouse that is running anyway.
    Insert,
    /// `COPY INTO`. It cannot sort, so sorted rows must pass through a staging table.
    Copy,
    /// Like `Copy`, but billed by the byte, with no warehouse.
    Snowpipe,
}
words!(Loader, "a way to load", "\"insert\", \"copy\" or \"snowpipe\"", {
    "insert" | "merge" => Insert,
    "copy" => Copy,
    "snowpipe" => Snowpipe,
});
