//! Tables of numbers as spreadsheets, pandas, NumPy and R write them, read row by row.
//!
//! Every separator and decimal mark is tried. A file that two of them read differently is refused.

mod table;
#[cfg(test)]
mod tests;

use super::{LoadOptions, Loaded};
use crate::data::{DataError, Number, Scalar, Tensor};
use itertools::Itertools;
use table::{Dialect, Refusal, Table, is_comment, is_title, number};

const DIALECTS: [Dialect; 6] = [(',', '.'), (';', ','), (';', '.'), ('\t', '.'), ('\t', ','), (',', ',')];

pub(super) fn parse(text: &str, options: &LoadOptions) -> Result<Loaded, DataError> {
    // A spreadsheet writes an empty cell of a lone column as a blank line, which the reader would pass over.
    let filled = || text.trim().lines().map(|line| if line.trim().is_empty() { "\"\"" } else { line }).join("\n");
    let filled = (options.empty_is_nan == Some(true)).then(filled);
    let text = filled.as_deref().unwrap_or(text);
    let mut loaded = best_reading(text, options)?;
    if options.empty_is_nan.is_none() && loaded.tensor.shape().len() == 1 && loaded.left_out.is_none() {
        let mut values = (1..).zip(text.trim_end().lines()).skip_while(|(_, line)| number(line, '.').is_none());
        loaded.left_out = values.find(|(_, line)| line.trim().is_empty()).map(|(line, _)| format!("line {line}"));
    }
    Ok(loaded)
}

fn best_reading(text: &str, options: &LoadOptions) -> Result<Loaded, DataError> {
    let read = |text: &str, dialect| {
        Table::read(text, dialect, options).and_then(|table| Ok((table.values(options)?, table.header_fits())))
    };
    let is_data = |line: &&str| !is_comment(line) && !line.contains(|c: char| c.is_alphabetic() && !"eE".contains(c));
    let data = || text.lines().filter(is_data);
    let is_split_by = |separator: char| data().any(|line| line.contains(separator));
    // As `numpy.savetxt` writes it. Spaces can also group a number's digits, but not so that they make even columns.
    let is_spaced = |line: &str| {
        line.trim().contains(' ') && line.split_whitespace().all(|it| number(it.trim_matches('"'), '.').is_some())
    };
    if options.decimal != Some(',') && text.lines().any(is_spaced) && ![',', ';', '\t'].into_iter().any(is_split_by) {
        // A heading such as `run 7` is no row of cells.
        let heading = text.lines().take_while(|line| !is_data(line)).count();
        let cells = |(index, line): (usize, &str)| {
            let is_heading = index < heading && is_title(line) && !line.split_whitespace().all(is_title);
            if is_heading && !is_spaced(line) { String::new() } else { line.split_whitespace().join(" ") }
        };
        match read(&text.lines().enumerate().map(cells).join("\n"), (' ', '.')) {
            Ok((loaded, _)) => return Ok(loaded),
            Err(Refusal::At(..)) if text.lines().all(|it| !is_spaced(it) || number(it.trim(), '.').is_some()) => {}
            Err(Refusal::At(_, error) | Refusal::Doubt(error)) => return Err(error),
        }
    }
    let plausible = |&(separator, decimal): &Dialect| match (separator, decimal) {
        _ if options.decimal.is_some_and(|chosen| chosen != decimal) => false,
        // A lone column has no separator to show that its commas are decimal.
        (';', ',') => text.contains(';') || is_split_by(',') || options.decimal.is_some(),
        (',', ',') => data().any(|line| line.split('"').skip(1).step_by(2).any(|quoted| quoted.contains(','))),
        (',', _) => true,
        _ => text.contains(separator),
    };
    let (mut readings, mut fitting, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
    for dialect in DIALECTS.into_iter().filter(plausible) {
        match read(text, dialect) {
            Ok((loaded, header_fits)) => if header_fits { &mut fitting } else { &mut readings }.push((dialect, loaded)),
            Err(refusal) => refusals.push((is_split_by(dialect.0), refusal)),
        }
    }
    // A header that fits the rows shows the separator. Without one, a doubt in any dialect stands.
    if !fitting.is_empty() || refusals.iter().any(|it| matches!(it.1, Refusal::Doubt(_))) {
        readings = fitting;
    }
    let Some((first, loaded)) = readings.first() else {
        // The likeliest dialect has its separator in the file, and has read furthest.
        return Err(match refusals.into_iter().rev().max_by_key(|(is_split, it)| (*is_split, it.progress())) {
            Some((_, Refusal::At(_, error) | Refusal::Doubt(error))) => error,
            None => DataError::malformed("the decimal mark must be `.` or `,`", "give one of the two"),
        });
    };
    // Spreadsheets use semicolons because their commas are decimal.
    let is_usual = *first == (';', ',') && is_split_by(';') && !is_split_by('.');
    if is_usual || readings.iter().all(|(_, other)| other.tensor == loaded.tensor) {
        return Ok(readings.swap_remove(0).1);
    }
    let (line, example) = (1..)
        .zip(text.lines())
        .find(|(_, line)| line.contains([',', '.']) && !line.contains(char::is_alphabetic))
        .unwrap_or((1, ""));
    let message = format!("its decimal mark could be a point or a comma, as in `{example:.40}` on line {line}");
    Err(DataError::malformed(message, "say which: `load(path, #{ decimal: \".\" })` or `#{ decimal: \",\" }`"))
}

pub(super) fn encode(tensor: &Tensor) -> Vec<u8> {
    let line = |element: Scalar| match element.number() {
        Number::Float(float) => format!("{float:?}\n"),
        other => format!("{other}\n"),
    };
    tensor.iter().map(line).collect::<String>().into()
}
