//! Divides a list of work into batches of a bounded size.

/// Gathers consecutive items into batches that weigh at most `limit`. A heavier item goes alone.
pub fn batches<T>(
    items: impl IntoIterator<Item = T>,
    limit: u64,
    weight: impl Fn(&T) -> u64,
) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.into_iter().peekable();
    std::iter::from_fn(move || {
        let first = items.next()?;
        let mut total = weight(&first);
        let mut batch = vec![first];

        while let Some(item) = items.next_if(|item| total + weight(item) <= limit) {
            total += weight(&item);
            batch.push(item);
        }
        Some(batch)
    })
}
