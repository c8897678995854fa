//! Lays a matrix's cases out as a grid. Its axes are read from the names, `stem[key=value,…]`.

use crate::report::{record::Test, results::group};
use itertools::Itertools;
use std::collections::HashMap;

/// Axes join the columns while there are no more of them than this.
const MAX_COLUMNS: usize = 32;

pub(super) struct Case<'a> {
    pub test: &'a Test,
    stem: &'a str,
    /// Each is `key=value`.
    settings: Vec<&'a str>,
}

pub(super) struct Grid<'a> {
    pub title: &'a str,
    pub columns: Vec<String>,
    /// Each row's label, and its cases. A filter or a shard leaves gaps.
    pub rows: Vec<(String, Vec<Option<&'a Test>>)>,
}

impl<'a> Case<'a> {
    pub fn new(test: &'a Test) -> Self {
        let (stem, settings) = split(&test.name).unwrap_or((&test.name, Vec::new()));
        Self { test, stem, settings }
    }

    pub fn is_alone(&self) -> bool {
        self.settings.is_empty()
    }

    /// The same for the cases of one grid.
    pub fn family(&self) -> (&'a str, Vec<&'a str>) {
        (self.stem, self.settings.iter().filter_map(|setting| setting.split('=').next()).collect())
    }

    fn label(&self, axes: &[usize]) -> String {
        axes.iter().map(|&axis| self.settings[axis]).join(",")
    }
}

impl<'a> Grid<'a> {
    /// `cases` are one family, and there is at least one.
    pub fn new(cases: &[Case<'a>]) -> Self {
        let distinct = |axes: &[usize]| group(cases.iter(), |case| case.label(axes));
        let mut axes: Vec<usize> = (0..cases[0].settings.len()).collect();
        axes.sort_by_cached_key(|&axis| std::cmp::Reverse(distinct(&[axis]).len()));
        let (mut across, mut down) = (Vec::new(), Vec::new());
        for axis in axes {
            let width = distinct(&[&across[..], &[axis]].concat()).len();
            // The widest axis that fits goes across, and another joins it only in a large grid.
            let fits = width <= MAX_COLUMNS && (across.is_empty() || width * width <= cases.len());
            if fits { across.push(axis) } else { down.push(axis) }
        }
        across.sort();
        down.sort();
        let columns: Vec<String> = distinct(&across).iter().map(|column| column[0].label(&across)).collect();
        let row = |cases: Vec<&Case<'a>>| {
            let by_column: HashMap<String, &Test> = cases.iter().map(|case| (case.label(&across), case.test)).collect();
            (cases[0].label(&down), columns.iter().map(|column| by_column.get(column).copied()).collect())
        };
        Self { title: cases[0].stem, rows: distinct(&down).into_iter().map(row).collect(), columns }
    }
}

fn split(name: &str) -> Option<(&str, Vec<&str>)> {
    let begins_a_setting = |text: &str| {
        text.split_once('=')
            .is_some_and(|(key, _)| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_'))
    };
    let inside = name.strip_suffix(']')?;
    let (open, _) = inside.match_indices('[').find(|(open, _)| begins_a_setting(&inside[open + 1..]))?;
    let (mut settings, mut start) = (Vec::new(), open + 1);
    for (comma, _) in
        inside.match_indices(',').filter(|&(comma, _)| comma > open && begins_a_setting(&inside[comma + 1..]))
    {
        settings.push(&inside[start..comma]);
        start = comma + 1;
    }
    settings.push(&inside[start..]);
    Some((&name[..open], settings))
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn a_name_splits_only_where_a_key_follows() {
        assert_eq!(split("a[0] b[grid=[1,2],op=x, y]"), Some(("a[0] b", vec!["grid=[1,2]", "op=x, y"])));
        assert_eq!(split("div of [7, 0]"), None);
    }
}
