//! `summary.csv`: a row for each layout.

use super::{LayoutSummary, Summary};

impl Summary {
    /// A row for each layout, for a spreadsheet.
    pub fn to_csv(&self) -> String {
        let rows: Vec<Vec<(String, String)>> = self
            .layouts
            .iter()
            .map(|layout| self.cells(layout))
            .collect();
        let mut writer = csv::Writer::from_writer(Vec::new());
        let header = rows
            .iter()
            .take(1)
            .map(|row| row.iter().map(|(name, _)| name).collect::<Vec<_>>());
        for record in header.chain(
            rows.iter()
                .map(|row| row.iter().map(|(_, value)| value).collect()),
        ) {
            writer
                .write_record(record)
                .expect("rows are equally long, and go to memory");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("it goes to memory")).into_owned()
    }

    pub(crate) fn cells(&self, layout: &LayoutSummary) -> Vec<(String, String)> {
        let mut cells = vec![
            ("layout".to_owned(), text(&layout.name)),
            (
                "cluster_by".to_owned(),
                text(layout.cluster_by.as_deref().unwrap_or_default()),
            ),
            (
                "best".to_owned(),
                (layout.name == self.verdict.best).to_string(),
            ),
            ("can_be_bought".to_owned(), layout.can_be_bought.to_string()),
        ];
        let mut add = |name: &str, value: Option<f64>| {
            cells.push((
                name.to_owned(),
                value.map(|value| value.to_string()).unwrap_or_default(),
            ))
        };
        let dollars = layout.dollars;
        for (name, range) in [
            ("one_off", dollars.one_off),
            ("monthly", dollars.monthly),
            ("twelve_months", dollars.twelve_months),
        ] {
            for (suffix, value) in [("", range.mid), ("_low", range.low), ("_high", range.high)] {
                add(
                    &format!("{name}_dollars{suffix}"),
                    Some((value * 100.0).round() / 100.0),
                );
            }
        }
        add("payback_days", layout.comparison.payback_days);
        add(
            "break_even_queries_per_day",
            layout.comparison.break_even_queries_per_day,
        );
        layout
            .credits
            .lines()
            .into_iter()
            .for_each(|(line, credits)| add(&format!("{line}_credits"), Some(credits)));
        add("owed_credits", Some(layout.owed.credits));
        add("optima_ceiling_credits", layout.optima_ceiling_credits);
        add(
            "average_depth",
            layout
                .clustering_information
                .as_ref()
                .map(|found| found.average_depth),
        );
        let (live, retained) = (layout.storage.live_bytes, layout.storage.retained_bytes);
        let counts = [
            ("rows", layout.rows),
            ("partitions", layout.partitions),
            ("rows_rewritten", layout.rows_rewritten),
            ("live_bytes", live),
            ("retained_bytes", retained),
        ];
        counts
            .into_iter()
            .for_each(|(name, count)| add(name, Some(count as f64)));
        layout.queries.iter().for_each(|query| {
            add(
                &format!("share_scanned: {}", query.name),
                Some(query.settled_share_scanned),
            )
        });
        cells
    }
}

/// A leading apostrophe keeps a spreadsheet from taking a name for a formula.
pub fn text(name: &str) -> String {
    if name.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{name}")
    } else {
        name.to_owned()
    }
}
