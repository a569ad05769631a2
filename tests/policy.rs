//! A layout runs under a policy that is written outside the crate.

use std::collections::BTreeMap;
use std::path::Path;

use clustersim::policy::{
    Cut, DAY, FileId, HOUR, Job, MINUTE, Micros, Order, Policies, Policy, TableView, Write,
    next_multiple,
};
use clustersim::{Device, Error, LayoutSummary, Options, Outcome, Progress, Scenario};
use serde::{Deserialize, Serialize};

/// Two days of hourly loads, each of one full file.
const SCENARIO: &str = r#"
    start = 2027-01-01
    end = "2 days"
    table = { row_bytes = 1, partition_size = 100 }
    columns.customer = "uniform(1, 1000000)"
    load = [{ every = "1 hour", rows = 100 }]
    query = [{ where = "customer = :customer", per_day = 10, from = "2 days", draws = 20 }]
    layout = [
        { name = "snowflake", cluster_by = "customer" },
        { name = "mine", cluster_by = "customer" },
    ]
"#;
/// Replaces many files now and then, some of them while a job has them as inputs.
const UPDATES: &str = "update = [{ every = '80 minutes', rows = 30 }]";

fn scenario(more: &str) -> Scenario {
    Scenario::parse(&format!("{SCENARIO}\n{more}"), "test", &[]).unwrap()
}

fn on_cpu() -> Options {
    Options {
        device: Device::Cpu,
        ..Options::default()
    }
}

/// Runs the layout `mine` under a policy.
fn run_under<P>(policy: P, scenario: &Scenario, options: &Options) -> Result<Outcome, Error>
where
    P: Policy + Clone + Serialize + for<'de> Deserialize<'de> + Send + Sync + 'static,
{
    let policies = Policies::default().with("mine", policy);
    clustersim::run_with_policies(scenario, options, &policies)
}

/// Whether any of a run's warnings has these words.
fn warns(outcome: &Outcome, words: &str) -> bool {
    let warnings = &outcome.summary.warnings;
    warnings.iter().any(|warning| warning.contains(words))
}

/// The summary of the layout that has the policy.
fn mine(outcome: &Outcome) -> &LayoutSummary {
    &outcome.summary.layouts[1]
}

/// Each hour, it sorts every level that has at least `fan_in` files into the level above.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Levels {
    fan_in: usize,
    levels: BTreeMap<FileId, u32>,
    jobs_dropped: u32,
    /// A time at which it stops the run, as a user might. That is no part of its state.
    #[serde(skip)]
    stop: Option<(Micros, Progress)>,
}

impl Levels {
    fn new(fan_in: usize) -> Self {
        Self {
            fan_in,
            ..Self::default()
        }
    }
}

impl Policy for Levels {
    fn next_round(&self, earliest: Micros) -> Option<Micros> {
        Some(next_multiple(earliest, HOUR))
    }

    fn plan_round(&mut self, table: TableView, now: Micros) -> Vec<Job> {
        let in_table = table.files().map(|file| file.id());
        assert!(
            in_table.eq(self.levels.keys().copied()),
            "an event was missed"
        );
        if let Some((time, progress)) = &self.stop
            && now >= *time
        {
            progress.stop();
        }

        let mut by_level: BTreeMap<u32, Vec<FileId>> = BTreeMap::new();
        for (&id, &level) in &self.levels {
            by_level.entry(level).or_default().push(id);
        }
        by_level.retain(|_, files| files.len() >= self.fan_in);

        let mut jobs = Vec::new();
        for (level, files) in by_level {
            let mut job = Job::new(files);
            job.order = Order::Key;
            job.cut = Cut::Files(2);
            job.commits_after = 50 * MINUTE;
            job.tag = u64::from(level) + 1;
            jobs.push(job);
        }
        jobs
    }

    fn files_added(&mut self, _: TableView, write: &Write) {
        let level = write.job_tag.unwrap_or(0) as u32;
        self.levels
            .extend(write.files.clone().map(|id| (id, level)));
    }

    fn files_removed(&mut self, _: TableView, files: &[FileId]) {
        for id in files {
            assert!(self.levels.remove(id).is_some());
        }
    }

    fn job_dropped(&mut self, _: TableView, _: &[FileId]) {
        self.jobs_dropped += 1;
    }

    fn level(&self, file: FileId) -> u32 {
        self.levels[&file]
    }

    fn warning(&self, _: TableView) -> Option<String> {
        (self.jobs_dropped > 0).then(|| format!("{} jobs were dropped", self.jobs_dropped))
    }
}

/// Each midnight, it gives the same jobs, whatever the table holds. A job with the tag
/// [`EVERY_FILE`] takes all the files as its inputs.
#[derive(Clone, Serialize, Deserialize)]
struct Nightly(Vec<Job>);

const EVERY_FILE: u64 = 1;

impl Nightly {
    fn of_every_file(order: Order, cut: Cut) -> Self {
        let mut job = Job::new(Vec::new());
        job.order = order;
        job.cut = cut;
        job.tag = EVERY_FILE;
        Self(vec![job])
    }
}

impl Policy for Nightly {
    fn next_round(&self, earliest: Micros) -> Option<Micros> {
        Some(next_multiple(earliest.max(1), DAY))
    }

    fn plan_round(&mut self, table: TableView, _: Micros) -> Vec<Job> {
        let mut jobs = self.0.clone();
        for job in jobs.iter_mut().filter(|job| job.tag == EVERY_FILE) {
            job.inputs = table.files().map(|file| file.id()).collect();
        }
        jobs
    }
}

#[test]
fn a_policy_decides_the_order_and_the_cut_of_its_layout_alone() {
    let scenario = scenario("");
    let usual = clustersim::run(&scenario, &on_cpu()).unwrap();
    for (order, cut, files, scanned) in [
        (Order::Key, Cut::Fewest, 48, 1.0),
        (Order::Key, Cut::Files(5), 5, 1.0),
        (Order::Unsorted, Cut::Files(3), 3, 3.0),
        (Order::Unsorted, Cut::Files(1), 1, 1.0),
    ] {
        let outcome = run_under(Nightly::of_every_file(order, cut), &scenario, &on_cpu()).unwrap();
        let layout = mine(&outcome);
        assert_eq!((layout.rows, layout.partitions), (4800, files));
        assert_eq!(layout.rows_rewritten, 2400 + 4800);
        assert_eq!(layout.queries[0].partitions_scanned, scanned);
        assert!(layout.credits.clustering > 0.0);

        assert_eq!(
            outcome.summary.layouts[0].digest,
            usual.summary.layouts[0].digest
        );
        assert!(warns(&outcome, "does not describe"));
    }
}

#[test]
fn a_suspended_layout_gets_no_jobs() {
    let suspension = "layout.1.suspend=[{ from = '30 hours' }]".to_owned();
    let scenario = Scenario::parse(SCENARIO, "test", &[suspension]).unwrap();
    let policy = Nightly::of_every_file(Order::Key, Cut::Fewest);
    let outcome = run_under(policy, &scenario, &on_cpu()).unwrap();
    assert_eq!(mine(&outcome).rows_rewritten, 2400);
}

#[test]
fn a_stopped_run_resumes_with_its_policys_state() {
    let scenario = scenario(UPDATES);
    let folder = tempfile::tempdir().unwrap();
    let options = |out: &Path| Options {
        out: Some(out.to_owned()),
        resume: true,
        ..on_cpu()
    };
    let unbroken = folder.path().join("unbroken");
    let expected = run_under(Levels::new(4), &scenario, &options(&unbroken)).unwrap();
    assert!(mine(&expected).rows_rewritten > 4800);
    assert!(warns(&expected, "jobs were dropped"));

    for hours in [0, 4, 17, 40] {
        let out = folder.path().join(format!("stopped-{hours}"));
        let stoppable = options(&out);
        let mut policy = Levels::new(4);
        policy.stop = Some((hours * HOUR, stoppable.progress.clone()));
        let stopped = run_under(policy, &scenario, &stoppable);
        assert!(matches!(stopped, Err(Error::Stopped(_))));

        let with_another = run_under(Levels::new(5), &scenario, &options(&out));
        let with_none = clustersim::run(&scenario, &options(&out));
        for refused in [with_another, with_none] {
            assert!(refused.unwrap_err().to_string().contains("other policies"));
        }

        let resumed = run_under(Levels::new(4), &scenario, &options(&out)).unwrap();
        assert_eq!(resumed.manifest.resumes, 1);
        assert_eq!(resumed.summary.warnings, expected.summary.warnings);
        for name in ["quantities.json", "partitions.parquet", "timeline.parquet"] {
            let read = |folder: &Path| std::fs::read(folder.join(name)).unwrap();
            assert!(read(&out) == read(&unbroken), "{name}, after {hours} hours");
        }
    }
}

#[test]
fn a_job_that_cannot_be_run_is_refused_with_its_fault() {
    let keyless =
        Scenario::parse(SCENARIO, "test", &["layout.1.cluster_by=''".to_owned()]).unwrap();
    for (policy, fault) in [
        (Nightly(vec![Job::new(Vec::new())]), "no inputs"),
        (Nightly(vec![Job::new(vec![0, 999])]), "file 999"),
        (
            Nightly(vec![Job::new(vec![0, 1]), Job::new(vec![2, 1])]),
            "file 1 twice",
        ),
        (
            Nightly::of_every_file(Order::Unsorted, Cut::Files(0)),
            "no files",
        ),
        (Nightly::of_every_file(Order::Key, Cut::Fewest), "has none"),
    ] {
        let message = run_under(policy, &keyless, &on_cpu())
            .unwrap_err()
            .to_string();
        assert!(
            message.contains("`mine`") && message.contains(fault),
            "{message}"
        );
    }
}

#[test]
fn a_policy_for_an_unknown_layout_is_refused() {
    let policies = Policies::default().with("nine", Levels::new(4));
    let refused = clustersim::run_with_policies(&scenario(""), &on_cpu(), &policies);
    assert!(refused.unwrap_err().to_string().contains("`nine`"));
}
