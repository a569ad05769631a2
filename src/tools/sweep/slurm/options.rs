//! Reads the user's options for `sbatch`, to decide which of them each job gets.

/// One option, with any words that follow it as its value: `--time=60`, or `-p gpu`.
#[derive(Clone, Copy)]
struct SbatchOption<'a> {
    words: &'a [String],
}

impl SbatchOption<'_> {
    /// The option up to any `=`, with its dashes.
    fn name(&self) -> &str {
        let first = &self.words[0];
        first.split_once('=').map_or(first, |(name, _value)| name)
    }

    fn sets_array(self) -> bool {
        self.name() == "--array" || self.name().starts_with("-a")
    }

    /// Whether it asks for GPUs, or for something in proportion to them. A partition or an account
    /// that is only named `gpu` does not.
    fn is_about_gpus(self) -> bool {
        let name = self.name();
        let is_generic_resource = matches!(name, "--gres" | "--tres-per-task");
        let mentions_gpu = self.words.iter().any(|word| word.contains("gpu"));
        name.starts_with("-G") || name.contains("gpu") || (is_generic_resource && mentions_gpu)
    }

    /// Whether it keeps `sbatch` from returning until the job has ended.
    fn waits(self) -> bool {
        matches!(self.words[0].as_str(), "--wait" | "-W")
    }
}

/// Groups words into options. Each word that starts with a dash starts another.
fn options(words: &[String]) -> impl Iterator<Item = SbatchOption<'_>> {
    words
        .chunk_by(|_, next| !next.starts_with('-'))
        .map(|words| SbatchOption { words })
}

/// Leaves out some options, each with its value.
fn without(words: &[String], is_unwanted: impl Fn(SbatchOption) -> bool) -> Vec<String> {
    options(words)
        .filter(|&option| !is_unwanted(option))
        .flat_map(|option| option.words.to_vec())
        .collect()
}

pub fn sets_array(words: &[String]) -> bool {
    options(words).any(SbatchOption::sets_array)
}

pub fn asks_for_gpus(words: &[String]) -> bool {
    options(words).any(SbatchOption::is_about_gpus)
}

/// The options that the array gets. It must not be waited for, as the merge is submitted after it.
pub fn for_array(words: &[String]) -> Vec<String> {
    without(words, |option| option.waits())
}

/// The options that the merge gets. It needs no GPU, and no node to itself.
pub fn for_merge(words: &[String]) -> Vec<String> {
    without(words, |option| {
        option.is_about_gpus() || option.name() == "--exclusive"
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_merge_keeps_all_options_but_those_for_gpus() {
        let typed = "-p gpu --gres gpu:a100:1 --account=gpu -G1 --cpus-per-gpu=4 --gres=tmp:9G";
        let words: Vec<String> = typed.split(' ').map(String::from).collect();

        let kept = for_merge(&words).join(" ");
        assert_eq!(kept, "-p gpu --account=gpu --gres=tmp:9G");
    }
}
