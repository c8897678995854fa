//! Buffers whose rows may come in any order, as long as each row stays together.

use super::Expectations;
use crate::{
    array,
    check::{
        Checked, Failure, Run,
        launch::{Pieces, Selection},
    },
    data::{Extents, Tensor, Type, rank},
};
use itertools::Itertools;

/// Each group as places among the selection's parts.
pub(super) fn groups(run: &Run, expectations: &Expectations, selection: &Selection) -> Checked<Vec<Vec<usize>>> {
    let part = |name: &String| {
        let buffer = run.writable(name, "unordered")?;
        if expectations.bound(name).abs_by_lane.is_some() {
            let message = format!("`{name}` is `unordered`, so its lanes cannot each have a tolerance");
            return Err(Failure::mistake(message, "give it one number as `abs`"));
        }
        let scratch = || Failure::mistake(format!("`{name}` is both `scratch` and `unordered`"), "leave it out of one");
        selection.parts.iter().position(|part| part.buffer == buffer).ok_or_else(scratch)
    };
    let groups: Vec<Vec<usize>> =
        expectations.unordered.iter().map(|group| group.iter().map(part).collect()).try_collect()?;
    let together = |&place: &usize| groups.iter().any(|group| group.len() > 1 && group.contains(&place));
    if groups.iter().flatten().duplicates().any(together) {
        return Err(Failure::mistake("`unordered` names a buffer of a group twice", "put each buffer in one group"));
    }
    Ok(groups)
}

/// Sorts the rows that the buffers make together, each range by itself. A longer buffer has several lanes in a row.
pub(super) fn sort_rows(mut buffers: Vec<&mut Pieces>) -> Checked<()> {
    let uneven = || {
        let fix =
            "group buffers of one length, or of multiples of the shortest, and give them all the same rows in `ranges`";
        Failure::mistake("the buffers of a group in `unordered` do not make rows", fix)
    };
    let count = buffers.iter().map(|pieces| pieces.len()).all_equal_value().map_err(|_| uneven())?;
    for range in 0..count {
        let columns: Vec<Tensor> = buffers.iter().map(|pieces| pieces[range].clone()).collect();
        let rows = columns.iter().map(Tensor::len).min().unwrap_or(0);
        if !columns.iter().all(|column| column.len().is_multiple_of(rows)) {
            return Err(uneven());
        }
        let width = |column: &Tensor| column.len() / rows.max(1);
        let key = |row: usize| {
            columns.iter().flat_map(move |it| (row * width(it)..(row + 1) * width(it)).map(|lane| rank(it.at(lane))))
        };
        let order = (0..rows as u64).sorted_by(|&a, &b| key(a as usize).cmp(key(b as usize))).collect_vec();
        let order = Tensor::from_bits(Type::U64, &order)?;
        for (pieces, column) in buffers.iter_mut().zip(&columns) {
            pieces[range] = array::take(&column.clone().shaped(&Extents::new([rows, width(column)])?)?, &order, 0)?;
        }
    }
    Ok(())
}
