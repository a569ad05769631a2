//! The report as GitHub's Markdown, for a pull request.

use super::charts::Chart;
use super::document::{Block, Figure};
use super::grid::Grid;
use crate::Outcome;
use crate::base::text::plain;

/// These mean something to Markdown, or to GitHub, wherever they stand.
const ALWAYS_MARKUP: &str = r"\`*[]<>|#&~$";
/// It takes no space, and after an `@` it keeps GitHub from seeing a mention.
const WORD_JOINER: char = '\u{2060}';
const SHORTEST_FENCE: usize = 3;

impl Outcome {
    /// Writes the report as Markdown. With `link_charts`, it shows the files of [`Self::charts`],
    /// from its own folder.
    pub fn to_markdown(&self, link_charts: bool) -> String {
        let title = escaped(&self.summary.scenario);
        let size = escaped(&self.describe_size());
        let body = render_blocks(&self.document(), link_charts);
        format!("# {title}\n\n{size}\n\n{body}\n")
    }
}

/// Renders blocks as paragraphs. Without `link_charts`, charts are left out, and so is the heading
/// of a section that has nothing else.
fn render_blocks(blocks: &[Block], link_charts: bool) -> String {
    let mut paragraphs = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        let needs_charts = match block {
            Block::Charts(_) => true,
            Block::Heading(_) => is_section_of_charts(&blocks[index + 1..]),
            _ => false,
        };
        if link_charts || !needs_charts {
            paragraphs.push(render_block(block, link_charts));
        }
    }
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n")
}

/// Whether all the blocks up to the next heading are charts.
fn is_section_of_charts(blocks: &[Block]) -> bool {
    blocks
        .iter()
        .take_while(|block| !matches!(block, Block::Heading(_)))
        .all(|block| matches!(block, Block::Charts(_)))
}

fn render_block(block: &Block, link_charts: bool) -> String {
    match block {
        Block::Heading(title) => format!("## {}", escaped(title)),
        Block::Lead(text) => format!("**{}**", escaped(text)),
        Block::Text(text) => escaped(text),
        Block::Figures(figures) => render_figures(figures),
        Block::List(items) | Block::Cautions(items) => {
            let lines: Vec<String> = items
                .iter()
                .map(|item| format!("- {}", escaped(item)))
                .collect();
            lines.join("\n")
        }
        Block::Table(grid) => render_table(grid),
        Block::Code {
            title,
            language,
            text,
        } => {
            let code = fenced(language, text);
            match title {
                Some(title) => format!("### {title}\n\n{code}"),
                None => code,
            }
        }
        Block::Charts(charts) => {
            let links: Vec<String> = charts.iter().map(image_link).collect();
            links.join("\n")
        }
        Block::Folded { title, blocks } => {
            let inside = render_blocks(blocks, link_charts);
            format!("<details><summary>{title}</summary>\n\n{inside}\n\n</details>")
        }
    }
}

fn render_figures(figures: &[Figure]) -> String {
    let mut grid = Grid::new(&[""], &["Expected", "Range"]);
    for figure in figures {
        grid.add_row([
            figure.label.to_owned(),
            figure.value.clone(),
            figure.note.clone(),
        ]);
    }
    render_table(&grid)
}

fn render_table(grid: &Grid) -> String {
    let line = |cells: &[String]| format!("| {} |", cells.join(" | "));
    let alignments: Vec<String> = (0..grid.header.len())
        .map(|column| {
            if grid.has_figures_in(column) {
                "---:"
            } else {
                "---"
            }
        })
        .map(str::to_owned)
        .collect();

    let mut lines = vec![line(&grid.header), line(&alignments)];
    for row in &grid.rows {
        let cells: Vec<String> = row.iter().map(|cell| escaped(cell)).collect();
        lines.push(line(&cells));
    }
    lines.join("\n")
}

fn image_link(chart: &Chart) -> String {
    format!("![{}]({}.svg)", escaped(&chart.title), chart.name)
}

/// Puts code between fences that are longer than any run of backticks in it.
fn fenced(language: &str, code: &str) -> String {
    let backtick_runs = code.split(|letter| letter != '`');
    let longest_run = backtick_runs.map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(SHORTEST_FENCE.max(longest_run + 1));
    format!("{fence}{language}\n{}\n{fence}", code.trim_end())
}

/// Gives text that no renderer takes for markup, mathematics or a mention.
fn escaped(text: &str) -> String {
    let letters: Vec<char> = plain(text.trim()).chars().collect();
    let mut escaped = String::new();
    for (index, &letter) in letters.iter().enumerate() {
        if is_markup(&letters[..index], letter, &letters[index + 1..]) {
            escaped.push('\\');
        }
        escaped.push(letter);
        if letter == '@' {
            escaped.push(WORD_JOINER);
        }
    }
    escaped
}

/// Whether a letter could be read as markup, given the text on each side of it.
fn is_markup(before: &[char], letter: char, after: &[char]) -> bool {
    let follows_word = before.last().is_some_and(|last| last.is_alphanumeric());
    let precedes_word = after.first().is_some_and(|next| next.is_alphanumeric());
    match letter {
        // Inside a word it does not start emphasis.
        '_' => !(follows_word && precedes_word),
        // At the start they make a bullet, or underline a heading.
        '-' | '+' | '=' => before.is_empty(),
        // After a number at the start they make a numbered list.
        '.' | ')' => follows_word && before.iter().all(char::is_ascii_digit) && !precedes_word,
        _ => ALWAYS_MARKUP.contains(letter),
    }
}
