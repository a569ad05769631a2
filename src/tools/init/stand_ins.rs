//! Made-up strings that sort, repeat and share prefixes as the real ones do.
//!
//! The real strings form a tree, with a branch wherever two of them part. Each letter is replaced
//! by one that depends on its rank among its siblings, its width in bytes, and whether it is a
//! digit. So the stand-ins hold the shape of the tree and nothing more: there is no key to find,
//! and no guess at a value can be tested against them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use crate::base::time;
use crate::expr::program::hash32;
use crate::expr::sql::Expr;

/// Letters that stand in for each other, in rising order.
struct Alphabet {
    all: RangeInclusive<char>,
    /// The more legible letters, which are used where there are enough of them.
    usual: RangeInclusive<char>,
}

impl Alphabet {
    const fn new(all: RangeInclusive<char>, usual: RangeInclusive<char>) -> Self {
        Self { all, usual }
    }
}

// ASCII is split in these three only among siblings that include a digit.
const BEFORE_DIGITS: Alphabet = Alphabet::new('\0'..='/', '*'..='/');
const DIGITS: Alphabet = Alphabet::new('0'..='9', '0'..='9');
const AFTER_DIGITS: Alphabet = Alphabet::new(':'..='\u{7f}', 'a'..='z');
const ASCII: Alphabet = Alphabet::new('\0'..='\u{7f}', 'a'..='z');
const TWO_BYTES: Alphabet = Alphabet::new('\u{80}'..='\u{7ff}', 'а'..='я');
const THREE_BYTES: Alphabet = Alphabet::new('\u{800}'..='\u{ffff}', 'ぁ'..='ん');
const FOUR_BYTES: Alphabet = Alphabet::new('\u{10000}'..=char::MAX, '𝐚'..='𝐳');

/// The tree of the real strings' prefixes, with a stand-in for each letter.
pub struct StandIns {
    /// The first node is the root, which is the empty prefix.
    nodes: Vec<Node>,
}

/// A prefix of some real string.
#[derive(Default)]
struct Node {
    children: BTreeMap<char, usize>,
    /// What its last letter is written as.
    stand_in: char,
    /// Whether it starts a string that stays as it is.
    is_public: bool,
}

/// Whether a string is a date or a time. Those are points on the scenario's clock, and stay as they
/// are.
fn is_time(text: &str) -> bool {
    let is_timelike = |letter: char| letter.is_ascii_digit() || "-+:. TZ".contains(letter);
    text.contains('-') && text.chars().all(is_timelike) && time::parse(text).is_some()
}

impl StandIns {
    /// Makes stand-ins for the strings in these `expressions`. Those in `public_sql` are no secret
    /// and stand for themselves, and the others keep their order among them.
    pub fn new(expressions: &[String], public_sql: &str) -> Self {
        let mut tree = Self {
            nodes: vec![Node::default()],
        };
        let mut private = BTreeSet::new();
        for sql in expressions {
            private.extend(strings_in(sql));
        }
        // In order, so that a node's number says nothing but its place in the tree.
        for text in &private {
            tree.insert(text, false);
        }
        for text in strings_in(public_sql) {
            tree.insert(&text, true);
        }

        for parent in 0..tree.nodes.len() {
            tree.name_children(parent);
        }
        tree
    }

    /// One of the expressions that it was made for, with stand-ins for its strings.
    pub fn hide(&self, sql: &str) -> String {
        Expr::replace_strings(sql, |text| {
            if is_time(text) {
                text.into()
            } else {
                self.of(text)
            }
        })
    }

    /// The stand-in for one of the real strings.
    fn of(&self, text: &str) -> String {
        let mut node = &self.nodes[0];
        let mut stand_in = String::new();
        for letter in text.chars() {
            let child = node
                .children
                .get(&letter)
                .expect("every string was put in the tree");
            node = &self.nodes[*child];
            stand_in.push(node.stand_in);
        }
        stand_in
    }

    /// Adds a node for each prefix of `text` that has none.
    fn insert(&mut self, text: &str, is_public: bool) {
        let mut at = 0;
        for letter in text.chars() {
            let unused = self.nodes.len();
            at = *self.nodes[at].children.entry(letter).or_insert(unused);
            if at == unused {
                self.nodes.push(Node::default());
            }
            self.nodes[at].is_public |= is_public;
        }
    }

    /// Chooses the stand-in letters of a node's children, in the order of their real ones.
    fn name_children(&mut self, parent: usize) {
        let children: Vec<(char, usize)> =
            self.nodes[parent].children.clone().into_iter().collect();
        let mut alphabets = vec![TWO_BYTES, THREE_BYTES, FOUR_BYTES];
        if children.iter().any(|(letter, _)| letter.is_ascii_digit()) {
            alphabets.extend([BEFORE_DIGITS, DIGITS, AFTER_DIGITS]);
        } else {
            alphabets.push(ASCII);
        }

        for Alphabet { all, usual } in alphabets {
            // A public letter stands for itself, and the others fill the gaps around it.
            let mut gap_start = *all.start();
            let mut waiting = Vec::new();
            for &(letter, child) in children.iter().filter(|(letter, _)| all.contains(letter)) {
                if self.nodes[child].is_public {
                    self.nodes[child].stand_in = letter;
                    self.name(&std::mem::take(&mut waiting), gap_start..letter, &usual);
                    gap_start = (letter..=char::MAX).nth(1).unwrap_or(letter);
                } else {
                    waiting.push(child);
                }
            }
            self.name(&waiting, gap_start..=*all.end(), &usual);
        }
    }

    /// Gives `siblings` rising letters from `gap`, which has room since it holds their real ones.
    fn name(
        &mut self,
        siblings: &[usize],
        gap: impl Iterator<Item = char> + std::ops::RangeBounds<char>,
        usual: &RangeInclusive<char>,
    ) {
        let Some(&first) = siblings.first() else {
            return;
        };
        let mut letters: Vec<char> = usual
            .clone()
            .filter(|letter| gap.contains(letter))
            .collect();
        if letters.len() < siblings.len() {
            letters = gap.take(siblings.len()).collect();
        }

        // Starting at varied letters makes the stand-ins easier to tell apart.
        let skipped = hash32(0, first as i64) as usize % (letters.len() - siblings.len() + 1);
        for (&sibling, &letter) in siblings.iter().zip(&letters[skipped..]) {
            self.nodes[sibling].stand_in = letter;
        }
    }
}

/// The string literals of an expression, other than dates and times.
fn strings_in(sql: &str) -> Vec<String> {
    let mut strings = Vec::new();
    Expr::replace_strings(sql, |text| {
        if !is_time(text) {
            strings.push(text.to_owned());
        }
        String::new()
    });
    strings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::sql::Datum;

    fn stand_ins(real: &[String], public: &str) -> Vec<String> {
        let quote = |text: &str| Datum::Text(text.into()).to_sql();
        let expressions: Vec<String> = real.iter().map(|text| quote(text)).collect();
        let tree = StandIns::new(&expressions, &quote(public));
        expressions
            .iter()
            .flat_map(|sql| strings_in(&tree.hide(sql)))
            .collect()
    }

    fn shared_letters(first: &str, second: &str) -> usize {
        first
            .chars()
            .zip(second.chars())
            .take_while(|(a, b)| a == b)
            .count()
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn stand_ins_sort_repeat_and_share_prefixes_alike(
            real in proptest::collection::vec("[ab0]{0,3}[ -~é日😀]{0,3}", 1..120),
        ) {
            let hidden = stand_ins(&real, &real[0]);
            assert_eq!(hidden[0], real[0]);
            for (first, first_hidden) in real.iter().zip(&hidden) {
                assert_eq!(first.len(), first_hidden.len());
                for (second, second_hidden) in real.iter().zip(&hidden) {
                    assert_eq!(first.cmp(second), first_hidden.cmp(second_hidden));
                    assert_eq!(shared_letters(first, second), shared_letters(first_hidden, second_hidden));
                }
            }
        }
    }

    #[test]
    fn other_strings_of_the_same_shape_have_the_same_stand_ins() {
        let of = |real: [&str; 3]| stand_ins(&real.map(String::from), "");
        assert_eq!(
            of(["ann@x.org", "amy", "tom7"]),
            of(["Bob Smith", "Bea", "sue2"])
        );
    }

    #[test]
    fn date_parts_paths_and_times_stay() {
        let sql = "date_trunc('day', v['at']) > '2027-01-02'::date - interval '7 day'";
        assert_eq!(StandIns::new(&[sql.into()], "").hide(sql), sql);
    }
}
