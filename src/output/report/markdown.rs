//! The report as GitHub's Markdown, for a pull request.

use super::document::Block;
use super::{Grid, plain};
use crate::Outcome;

impl Outcome {
    /// The report as Markdown. With `link_charts`, it shows the files of [`Self::charts`], from its own folder.
    pub fn to_markdown(&self, link_charts: bool) -> String {
        let title = format!(
            "# {}\n\n{}",
            escaped(&self.summary.scenario),
            escaped(&self.size())
        );
        format!("{title}\n\n{}\n", blocks(&self.document(), link_charts))
    }
}

/// Text that no renderer takes for markup, mathematics or a mention.
fn escaped(text: &str) -> String {
    let (letters, mut out): (Vec<char>, _) = (plain(text.trim()).chars().collect(), String::new());
    let is_letter = |at: Option<usize>| {
        at.and_then(|at| letters.get(at))
            .is_some_and(|own| own.is_alphanumeric())
    };
    for (at, &letter) in letters.iter().enumerate() {
        let is_markup = match letter {
            '_' => !(is_letter(at.checked_sub(1)) && is_letter(Some(at + 1))),
            '-' | '+' | '=' => at == 0,
            '.' | ')' => {
                at > 0 && letters[..at].iter().all(char::is_ascii_digit) && !is_letter(Some(at + 1))
            }
            _ => r"\`*[]<>|#&~$".contains(letter),
        };
        out.extend(is_markup.then_some('\\').into_iter().chain([letter]));
        out.extend((letter == '@').then_some('\u{2060}'));
    }
    out
}

fn table(grid: &Grid) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule =
        (0..grid.header.len()).map(|at| if at < grid.labels { "---" } else { "---:" }.to_owned());
    let rows = grid
        .rows
        .iter()
        .map(|row| row.iter().map(|cell| escaped(cell)).collect());
    let lines = [grid.header.clone(), rule.collect()]
        .into_iter()
        .chain(rows)
        .map(line);
    lines.collect::<Vec<_>>().join("\n")
}

fn blocks(all: &[Block], link_charts: bool) -> String {
    let mut parts: Vec<String> = Vec::new();
    for (at, block) in all.iter().enumerate() {
        let is_only_charts = || {
            let mut section = all[at + 1..]
                .iter()
                .take_while(|own| !matches!(own, Block::Heading(_)));
            section.all(|own| matches!(own, Block::Charts(_)))
        };
        let list = |items: &[String]| {
            items
                .iter()
                .map(|item| format!("- {}", escaped(item)))
                .collect::<Vec<_>>()
                .join("\n")
        };
        parts.push(match block {
            Block::Heading(_) if !link_charts && is_only_charts() => continue,
            Block::Heading(title) => format!("## {}", escaped(title)),
            Block::Lead(text) => format!("**{}**", escaped(text)),
            Block::Text(text) => escaped(text),
            Block::Figures(figures) => {
                let rows = figures
                    .iter()
                    .map(|own| vec![own.label.into(), own.value.clone(), own.note.clone()]);
                table(&Grid::new(1, &["", "Expected", "Range"], rows))
            }
            Block::List(items) | Block::Cautions(items) => list(items),
            Block::Table(grid) => table(grid),
            Block::Code(title, language, text) => {
                let longest = text
                    .split(|own| own != '`')
                    .map(str::len)
                    .max()
                    .unwrap_or(0);
                let fence = "`".repeat(longest.max(2) + 1);
                let title = if title.is_empty() {
                    String::new()
                } else {
                    format!("### {title}\n\n")
                };
                format!("{title}{fence}{language}\n{}\n{fence}", text.trim_end())
            }
            Block::Charts(charts) => {
                let shown = charts.iter().filter(|_| link_charts);
                let links =
                    shown.map(|own| format!("![{}]({}.svg)", escaped(&own.title), own.name));
                links.collect::<Vec<_>>().join("\n")
            }
            Block::Folded(title, inside) => {
                format!(
                    "<details><summary>{title}</summary>\n\n{}\n\n</details>",
                    blocks(inside, link_charts)
                )
            }
        });
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}
