//! The examples at the foot of each `--help`.

pub const ALL: &str = "\
Examples:
  clustersim init --example key-order --out my.toml    # a scenario to start from
  clustersim check my.toml                             # what it will take
  clustersim run my.toml                               # which layout is cheapest
  clustersim advise my.toml                            # or search for a better one
  clustersim sweep my.toml --vary prices.credit=2,3,4  # and when that changes

Exit codes: 0 done, 1 failed, 2 bad input, 3 over a budget, 75 stopped and resumable";

pub const RUN: &str = "\
Examples:
  clustersim run my.toml
  clustersim run my.toml --set existing.rows=2B --only 'date first'
  clustersim run my.toml --sample 100  # a quick estimate
  clustersim run my.toml --resume      # after Ctrl-C, a kill or a lost GPU";

pub const CHECK: &str = "\
Examples:
  clustersim check my.toml
  clustersim check my.toml --set existing.rows=20B --memory 16GiB";

pub const ADVISE: &str = "\
Examples:
  clustersim advise my.toml
  clustersim advise my.toml --set query.0.per_day=5000";

pub const INIT: &str = "\
Examples:
  clustersim init                                  # a short starter
  clustersim init --example late-orders
  clustersim init --ddl orders.sql --profile-query # SQL to run in Snowflake
  clustersim init --ddl orders.sql --profile profile.csv --dml dml.csv --queries queries.csv
  clustersim init --sample orders.parquet --rows 900M --bytes 4TB";

pub const INSPECT: &str = "\
Examples:
  clustersim inspect exports/orders --key 'to_date(ordered_at), region' --by row-group
  clustersim inspect ranges.csv --json";

pub const CALIBRATE: &str = "\
Examples:
  clustersim calibrate my.toml --clustering clustering.csv --pruning pruning.csv
  clustersim calibrate my.toml --only 'by customer' --write-history simulated";

pub const REPORT: &str = "\
Examples:
  clustersim report results/my
  clustersim report results/my --set prices.credit=2 --csv";

pub const SWEEP: &str = "\
Examples:
  clustersim sweep my.toml --vary query.0.per_day=1,10,100 --vary load.0.writers=1,8 --seeds 3
  clustersim sweep my.toml --vary 'layout.1.cluster_by=(a, b),(b, a)'
  clustersim sweep my.toml --seeds 50 --slurm --device gpu -- --partition=gpu --time=60
  clustersim sweep my.toml --seeds 50 --shard 3/10  # under another scheduler
  clustersim sweep results/my-sweep --merge         # once its shards have ended";

pub const DEVICES: &str = "\
Examples:
  clustersim devices
  clustersim run my.toml --device gpu:1";

pub const BENCH: &str = "\
Examples:
  clustersim bench
  clustersim bench --device gpu:1 --rows 400M --json";

pub const COMPLETIONS: &str = "\
Examples:
  clustersim completions bash > ~/.local/share/bash-completion/completions/clustersim
  clustersim completions fish > ~/.config/fish/completions/clustersim.fish
  clustersim completions zsh > ~/.zfunc/_clustersim  # with ~/.zfunc in fpath";

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use crate::cli::Command;

    /// Splits an example into words as a shell would, less its comment or its redirection.
    fn shell_words(line: &str) -> Vec<&str> {
        let command = line.split(['#', '>']).next().unwrap();

        let mut words = Vec::new();
        for (index, part) in command.split('\'').enumerate() {
            let is_quoted = index % 2 == 1;
            if is_quoted {
                words.push(part);
            } else {
                words.extend(part.split_whitespace());
            }
        }
        words
    }

    #[test]
    fn every_command_has_examples_that_it_accepts() {
        let parser = Command::command();
        for command in parser.get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string);
            let help = help.unwrap_or_default();
            let examples: Vec<&str> = help
                .lines()
                .filter(|line| line.starts_with("  clustersim "))
                .collect();
            assert!(
                !examples.is_empty(),
                "{} has no examples",
                command.get_name()
            );

            for example in examples {
                if let Err(error) = parser.clone().try_get_matches_from(shell_words(example)) {
                    panic!("{example}\n{error}");
                }
            }
        }
    }
}
