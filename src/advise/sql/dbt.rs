//! A change of layout, as the config of a dbt model.

use super::quoting::{inert, jinja_string};
use super::{Change, order_by, same, span};
use crate::scenario::Layout;
use crate::sql;

impl Change<'_> {
    pub fn dbt(&self) -> String {
        let (key, to) = (self.to.last_key(), self.to);
        let terms = key.map(|key| sql::parse_key(&key.sql).unwrap_or_default());
        let terms =
            terms.map(|terms| terms.iter().map(|(sql, _)| jinja_string(sql)).collect::<Vec<_>>());
        let mut settings = vec![match terms {
            Some(terms) => format!("cluster_by=[{}]", terms.join(", ")),
            None => "cluster_by=none".to_owned(),
        }];
        let unsearched = Layout { searched: Vec::new(), ..to.clone() };
        let hook = |clause: String| {
            jinja_string(&format!("ALTER TABLE {{{{ this }}}} {}", inert(&clause)))
        };
        settings.extend(
            self.searches("ADD", to, &unsearched).map(|own| format!("post_hook={}", hook(own))),
        );
        let mut lines = vec![format!("{{{{ config({}) }}}}", settings.join(", "))];
        let rebuilt = to.rebuild.as_ref().and_then(|own| own.order_by.as_ref());
        // With cluster_by, dbt sorts whatever it writes.
        let order = to.sort_on_load.as_ref().or(rebuilt).filter(|&order| !same(Some(order), key));
        if let Some(order) = order {
            let clause = inert(order_by(Some(order)).trim_start());
            lines.push("-- End the model's query with:".to_owned());
            lines.push(match to.sort_on_load {
                Some(_) => clause,
                None => format!("{{% if not is_incremental() %}} {clause} {{% endif %}}"),
            });
        }
        lines.extend(to.rebuild.as_ref().map(|own| match own.schedule.recurs {
            true => format!("-- Run it with --full-refresh every {}.", span(own.schedule.period())),
            false => "-- Run it once with --full-refresh.".to_owned(),
        }));
        lines.join("\n")
    }
}
