//! "Did you mean": the known names that a wrong one is a likely slip for.

/// The candidates that at most `max_edits` turn into `word`, whatever their case, the nearest first.
pub fn similar_names<'a>(word: &str, candidates: impl Iterator<Item = &'a str>, max_edits: usize) -> Vec<&'a str> {
    let (word, gap) = (word.to_lowercase(), |name: &str| name.len().abs_diff(word.len()));
    let rank = |name: &'a str| (strsim::osa_distance(&word, &name.to_lowercase()), gap(name), name);
    let mut ranked = Vec::from_iter(candidates.filter(|name| gap(name) <= max_edits).map(rank));
    ranked.sort_unstable();
    ranked.into_iter().take_while(|&(edits, ..)| edits <= max_edits).map(|(.., name)| name).collect()
}
