//! Writes candidates as the `[[layout]]`s of a scenario, and compiles it with them.

use super::names::given_name;
use super::proposal::{Candidate, Proposal, Rebuild, key_sql};
use super::terms::Term;
use crate::expr::sql::fold_name;
use crate::spec::{
    self, Derived, KeyText, Layout, Period, Rekey, Spanned, Spec, Suspension, Text, Time,
};
use crate::{Plan, Result};

/// Compiles the scenario with `candidates` as the layouts that run. Its result still names the
/// user's own file, and records the layouts as an override.
pub fn plan_with(plan: &Plan, candidates: &[Candidate]) -> Result<Plan> {
    let candidates: Vec<&Candidate> = candidates.iter().collect();
    plan.recompile(spec_with(plan, &candidates))?
        .only(&names_of(plan, &candidates))
}

/// Does what [`plan_with`] does, more cheaply, for a plan whose result is never stored.
pub fn trial_with(plan: &Plan, candidates: &[&Candidate]) -> Result<Plan> {
    plan.compile_trial(spec_with(plan, candidates))?
        .only(&names_of(plan, candidates))
}

/// Gives the name of each candidate's layout.
pub fn names_of(plan: &Plan, candidates: &[&Candidate]) -> Vec<String> {
    candidates
        .iter()
        .map(|candidate| candidate.name(plan))
        .collect()
}

fn spec_with(plan: &Plan, candidates: &[&Candidate]) -> Spec {
    let mut spec = plan.to_spec();
    spec.layout = layouts_with(plan, candidates);
    spec
}

/// Gives all the file's layouts, and then one for each proposal among `candidates`. The file's
/// that are not candidates stay, as they may define a derived table that a query reads.
pub fn layouts_with(plan: &Plan, candidates: &[&Candidate]) -> Vec<Spanned<Layout>> {
    let given = given_layouts(plan);
    let todays_name = Some(Text(plan.layouts[0].name.clone()));
    let today = given.iter().find(|layout| layout.name == todays_name);
    let writer = LayoutWriter {
        plan,
        given: &given,
        today: today.unwrap_or(&given[0]),
    };

    let mut layouts: Vec<_> = given.iter().map(|layout| writer.given(layout)).collect();
    for candidate in candidates {
        if let Some(proposal) = candidate.proposal() {
            layouts.push(writer.proposed(proposal, candidate.name(plan)).into());
        }
    }
    layouts
}

/// Gives the file's layouts, each with its name. A file that has none has one with no key.
fn given_layouts(plan: &Plan) -> Vec<Spanned<Layout>> {
    let mut layouts = plan.spec.layout.clone();
    if layouts.is_empty() {
        layouts.push(Layout::default().into());
    }
    for layout in &mut layouts {
        layout.name = Some(Text(given_name(layout)));
    }
    layouts
}

/// Writes layouts, taking from today's whatever a proposal leaves as it is.
struct LayoutWriter<'a> {
    plan: &'a Plan,
    /// The file's layouts.
    given: &'a [Spanned<Layout>],
    /// The first of those that runs, which is how the table is kept now.
    today: &'a Layout,
}

impl LayoutWriter<'_> {
    /// Whether a rebuild that the table lacks today keeps a clone. Unless the table has a job that
    /// rebuilds it already, the rebuild is the advised overwrite, whose script makes one.
    fn new_rebuilds_clone(&self) -> bool {
        self.plan.layouts[0].job().is_none()
    }

    /// Writes one of the file's layouts as it would be set up.
    fn given(&self, layout: &Spanned<Layout>) -> Spanned<Layout> {
        let mut layout = layout.clone();
        let is_new = layout.rebuild != self.today.rebuild;
        if let Some(rebuild) = &mut layout.rebuild {
            rebuild.get_mut().clone |= is_new && self.new_rebuilds_clone();
        }
        layout
    }

    /// Writes a proposal as a layout with this name.
    fn proposed(&self, proposal: &Proposal, name: String) -> Layout {
        let key = || Some(KeyText(key_sql(&proposal.key)).into());
        let searched = proposal.searched.iter();
        let mut layout = Layout {
            name: Some(Text(name)),
            policy: self.today.policy,
            batch_loads: self.today.batch_loads.clone(),
            rebuild: self.rebuild(proposal).map(Spanned::from),
            search_optimization: searched.map(|column| Text(column.clone()).into()).collect(),
            derived: self.derived(proposal),
            ..Layout::default()
        };

        if proposal.clusters {
            if let Some(at) = proposal.at {
                layout.cluster_by = self.today.cluster_by.clone();
                layout.rekey.push(Rekey {
                    at: Time::At(at).into(),
                    cluster_by: key(),
                });
            } else {
                layout.cluster_by = key();
            }
        }
        if let Some(pause) = proposal.pause {
            let suspension = Suspension {
                from: Time::At(pause.from).into(),
                until: Some(Time::At(pause.until).into()),
            };
            layout.suspend.push(suspension.into());
        }
        if proposal.sorts_loads {
            layout.sort_on_load = key();
        }
        if let Some(every) = proposal.batch {
            layout.batch_loads = Some(every.period.into());
        }
        layout
    }

    /// Writes a proposal's rebuild, if it has one.
    fn rebuild(&self, proposal: &Proposal) -> Option<spec::Rebuild> {
        let mut rebuild = match proposal.rebuild {
            Rebuild::Never => return None,
            Rebuild::Once => {
                let start = Time::AfterStart(Period::default());
                spec::Rebuild {
                    at: Some(proposal.at.map_or(start, Time::At).into()),
                    ..spec::Rebuild::default()
                }
            }
            Rebuild::Every(every) => spec::Rebuild {
                every: Some(every.period.into()),
                ..spec::Rebuild::default()
            },
            Rebuild::Todays | Rebuild::TodaysUnsorted => self.today.rebuild.clone()?.into_inner(),
        };

        rebuild.order_by = order_by(&proposal.key).filter(|_| proposal.rebuild.sorts());
        rebuild.clone |= self.new_rebuilds_clone();
        Some(rebuild)
    }

    /// Writes a proposal's derived tables. Each is as today's layout defines it, or else as the
    /// first layout that has it does, but in the proposal's order.
    fn derived(&self, proposal: &Proposal) -> Vec<Spanned<Derived>> {
        let mut tables = Vec::new();
        for (view, order) in self.plan.views.iter().zip(&proposal.derived) {
            let Some(order) = order else {
                continue;
            };
            let of_any_layout = self.given.iter().flat_map(|layout| &layout.derived);
            let mut definitions = self.today.derived.iter().chain(of_any_layout);
            let definition = definitions.find(|derived| fold_name(&derived.name.0) == view.name);

            let mut table = definition.expect("views are made from these").clone();
            table.order_by = order_by(order);
            tables.push(table);
        }
        tables
    }
}

/// Writes the `order_by` of a write that sorts by `key`. An empty key makes an unsorted write.
fn order_by(key: &[Term]) -> Option<Spanned<KeyText>> {
    (!key.is_empty()).then(|| KeyText(key_sql(key)).into())
}
