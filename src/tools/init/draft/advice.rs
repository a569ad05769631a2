//! The draft's `[advice]`: what `advise` may propose, and what it has not been told.

use super::Draft;
use crate::tools::init::Facts;
use crate::tools::init::draft_text::Basis::Measured;
use crate::tools::init::draft_text::toml_string;
use crate::tools::init::literals::rough;
use crate::tools::init::workload::{Shape, Workload};

/// The two histories seldom cover quite the same days, so their counts may differ by this factor.
const CLEARLY_MORE: f64 = 1.25;
const ADD_THEM: &str = "Add a [[query]] for them";

/// Statements of the history that the draft does not stand for, with the parts of the sentence that
/// says so.
struct Omission {
    count: f64,
    noun: &'static str,
    problem: &'static str,
    remedy: &'static str,
}

impl Draft<'_> {
    /// Writes `[advice]`, with the permissions that were not measured as comments.
    pub(super) fn advice(&mut self) {
        let facts = self.facts;
        let body = &mut self.body;
        body.section("[advice]");
        body.comment(
            "`advise` proposes only what is allowed here. To allow something, remove its #.",
        );
        body.comment(
            "overwrite = true                    # the table may be sorted by overwriting it",
        );
        body.comment("max_delay = \"1 hour\"                # loads may be held back, and committed together");
        body.comment("min_saving = \"10%\"                  # the least that is worth a change; by default 5% and $100 a year");

        if facts.loads_are_sorted() {
            body.set(
                "sort_loads",
                true,
                Measured,
                "most loads in the query history have an ORDER BY",
            );
        } else {
            body.comment("sort_loads = true                   # loads can be given an ORDER BY");
        }
        match facts.declared.enterprise_feature {
            Some(feature) => body.set(
                "edition",
                toml_string("enterprise"),
                Measured,
                &format!("it has {feature}"),
            ),
            None => {
                body.comment("edition = \"enterprise\"              # search optimization needs it")
            }
        }

        if facts.loads_are_sorted() {
            self.note("Today's loads are sorted, and the draft's are not. Write their ORDER BY as the first layout's sort_on_load".into());
        }

        let missing = self.missing();
        if !missing.is_empty() {
            let lines: String = missing
                .iter()
                .map(|line| format!("    {},\n", toml_string(line)))
                .collect();
            let why = "`advise` keeps today's order until each of these is dealt with, and deleted";
            self.body
                .set("missing", format!("[\n{lines}]"), Measured, why);
            self.notes.extend(missing);
        }
    }

    /// A sentence for each thing that the draft lacks, and that could make advice on it wrong.
    fn missing(&self) -> Vec<String> {
        let Facts {
            workload,
            pruning,
            key,
            ..
        } = self.facts;
        let mut missing = Vec::new();
        if key.is_some() && self.key.is_none() {
            missing.push("Today's key cannot be simulated, so it is left out. Write one like it as sorted_by, and as the first layout's cluster_by.".to_owned());
        }

        let counted = pruning.as_ref().map(|pruning| pruning.per_day());
        let Some(workload) = workload else {
            let queries = match counted {
                Some(count) => format!("The filters of {} queries a day are", rough(count)),
                None => "The queries are".to_owned(),
            };
            missing.push(format!(
                "{queries} only a guess, as there is no query history. Give --queries to init, or write your own."
            ));
            return missing;
        };

        missing.extend(self.missing_queries(workload));
        let found = total(&workload.shapes, |shape| shape.count) / workload.days;
        if let Some(counted) = counted.filter(|&counted| counted > CLEARLY_MORE * found) {
            missing.push(format!(
                "The pruning history counts {} queries a day, and the query history shows {}. The rest may go through views. {ADD_THEM}.",
                rough(counted),
                rough(found)
            ));
        }
        missing
    }

    /// A sentence for each kind of statement in the history that the draft does not stand for.
    fn missing_queries(&self, workload: &Workload) -> Vec<String> {
        let omissions = [
            Omission {
                count: workload.unparsed,
                noun: "statements",
                problem: "name the table, but could not be parsed",
                remedy: ADD_THEM,
            },
            Omission {
                count: workload.unfound,
                noun: "statements",
                problem: "read the table in a place that is not followed, such as a subquery in the select list",
                remedy: ADD_THEM,
            },
            Omission {
                count: workload.through_views,
                noun: "queries",
                problem: "read the table through a view, and are left out",
                remedy: ADD_THEM,
            },
            Omission {
                count: self.misread,
                noun: "queries",
                problem: "have a join or a term that was not understood, and was taken as unable to prune",
                remedy: "The comments under each [[query]] list them. Write what they select into its `where`",
            },
            Omission {
                count: total(workload.kept_shapes(), |shape| shape.top_k_count),
                noun: "queries",
                problem: "take the first rows of an ORDER BY, which today's order may speed up, and are drafted with no LIMIT",
                remedy: "Give them a `where` that selects those rows",
            },
            Omission {
                count: total(workload.rarer_shapes(), |shape| shape.count),
                noun: "queries",
                problem: "have rarer shapes of filter, and are left out",
                remedy: "Add a [[query]] for those that matter",
            },
            Omission {
                count: workload.writes.merges + workload.writes.changes,
                noun: "statements",
                problem: "search the table to merge, update or delete, and their filters were not read",
                remedy: "Write them as the `where` and `scan` of an [[update]] or a [[delete]]",
            },
        ];

        let mut sentences = Vec::new();
        for Omission {
            count,
            noun,
            problem,
            remedy,
        } in omissions
        {
            if count > 0.0 {
                let per_day = rough(count / workload.days);
                sentences.push(format!("{per_day} {noun} a day {problem}. {remedy}."));
            }
        }
        sentences
    }
}

fn total(shapes: &[Shape], count: impl Fn(&Shape) -> f64) -> f64 {
    shapes.iter().fold(0.0, |sum, shape| sum + count(shape))
}

impl Facts {
    /// Whether most loads have an ORDER BY. One sorted backfill says nothing of the usual loads,
    /// and dbt sorts no incremental write.
    fn loads_are_sorted(&self) -> bool {
        let Some(Workload { writes, .. }) = &self.workload else {
            return false;
        };

        self.declared.build.is_none() && writes.sorted_inserts > 0.5 * writes.loads()
    }
}
