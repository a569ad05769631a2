//! The scenarios that are built into the program.

macro_rules! examples {
    ($($name:literal),* $(,)?) => {
        /// Each with its name. Its opening comment is the question that it answers.
        pub const EXAMPLES: &[(&str, &str)] =
            &[$(($name, include_str!(concat!("../../../scenarios/", $name, ".toml")))),*];
    };
}

examples!(
    "backfill",
    "churn",
    "dbt-pipeline",
    "hot-table",
    "hundred-terabytes",
    "key-order",
    "late-orders",
    "many-loads",
    "query-drift",
    "small-table",
    "snowpipe",
    "sort-on-load",
    "sorted-control",
    "ten-billion",
    "timestamp-key",
    "uuid-key",
);
