//! Holds a [`Coverage`] to a plain list of its ranges, through random additions and removals.

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

/// Keys have two words, so that some comparisons go past the first.
type Key = [i64; 2];
/// A least key and a greatest.
type Span = [Key; 2];

fn span(least: i64, width: i64) -> Span {
    [least, least + width].map(|value| [value / 8, value % 8])
}

fn key_range([least, greatest]: &Span) -> KeyRange<'_> {
    KeyRange { least, greatest }
}

/// A range that is in the set.
struct Member {
    id: PartitionId,
    span: Span,
    handle: Handle,
}

/// Ranks the ends of all members by sorting them, as [`Coverage::ranked`] should.
fn ranked(members: &[Member]) -> Vec<Ends> {
    let ends_of = |member: &Member| [0, 1].map(|side| (member.span[side], side, member.id));
    let mut ends: Vec<_> = members.iter().flat_map(ends_of).collect();
    ends.sort_unstable();

    let rank = |end| ends.binary_search(&end).unwrap() as u32;
    let mut ranked: Vec<Ends> = members
        .iter()
        .map(|member| ends_of(member).map(rank))
        .collect();
    ranked.sort_unstable();
    ranked
}

/// Checks every kind of search. Layers are counted at the ends of `latest` and of the `spans`.
fn check(
    coverage: &mut Coverage,
    members: &[Member],
    latest: Span,
    spans: &[Span],
) -> Result<(), TestCaseError> {
    let member_spans = || members.iter().map(|member| member.span);

    let cover = |key: Key| {
        let covering = member_spans().filter(|&[least, greatest]| least <= key && key <= greatest);
        covering.count() as u64
    };
    let depth = member_spans().map(|[least, _]| cover(least)).max();
    prop_assert_eq!(coverage.settle(), depth.unwrap_or(0));

    for &key in latest.iter().chain(spans.as_flattened()) {
        let layers = member_spans().filter(|&[least, greatest]| least <= key && key < greatest);
        prop_assert_eq!(coverage.layers_at(&key), layers.count() as u64);
    }

    let mut met = Vec::new();
    let key_ranges = spans.iter().map(key_range);
    coverage.meeting(key_ranges, |id, _, _| met.push(id));
    met.sort_unstable();
    let meets_a_span = |member: &&Member| {
        let [least, greatest] = member.span;
        spans
            .iter()
            .any(|span| span[0] <= greatest && least <= span[1])
    };
    let expected = members.iter().filter(meets_a_span).map(|member| member.id);
    prop_assert_eq!(met, Vec::from_iter(expected));

    prop_assert_eq!(coverage.ranked(), ranked(members));
    Ok(())
}

/// Adds a range, and then may remove some and may check the set.
#[derive(Debug)]
struct Step {
    added: Span,
    /// A number below 200, which decides what follows the addition.
    action: i32,
    victim: Index,
}

prop_compose! {
    fn any_step()(
        least in 0i64..2000,
        width in 0i64..2000,
        halvings in 0..14,
        action in 0..200,
        victim in any::<Index>(),
    ) -> Step {
        Step { added: span(least, width >> halvings), action, victim }
    }
}

prop_compose! {
    fn any_span()(least in 0i64..2000, width in 0i64..300) -> Span {
        span(least, width)
    }
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn agrees_with_counting_every_point(
        steps in prop::collection::vec(any_step(), 1..1500),
        mut spans in prop::collection::vec(any_span(), 0..6),
    ) {
        spans.sort_unstable();
        let mut coverage = Coverage::default();
        let mut members = Vec::new();

        for (id, Step { added, action, victim }) in steps.into_iter().enumerate() {
            let handle = coverage.add(id, 1, key_range(&added));
            members.push(Member { id, span: added, handle });

            if action < 50 {
                let member = members.remove(victim.index(members.len()));
                coverage.remove(member.handle);
            } else if action == 50 {
                // Removing all that open near one key empties whole blocks.
                let is_near = |member: &mut Member| member.span[0][0].abs_diff(added[0][0]) < 60;
                for member in members.extract_if(.., is_near) {
                    coverage.remove(member.handle);
                }
            }

            if action % 12 == 0 {
                check(&mut coverage, &members, added, &spans)?;
            }
        }
    }
}
