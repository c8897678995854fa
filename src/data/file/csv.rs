//! Tables of numbers as spreadsheets, pandas, NumPy and R write them, read row by row.
//!
//! Every separator and decimal mark is tried. A file that two of them read differently is refused.

use super::{LoadOptions, choose_name};
use crate::data::{DataError, Extents, Number, Scalar, Tensor, Type};
use itertools::Itertools;

/// A separator and a decimal mark.
type Dialect = (char, char);

const DIALECTS: [Dialect; 6] = [(',', '.'), (';', ','), (';', '.'), ('\t', '.'), ('\t', ','), (',', ',')];

/// An error and its line. If no dialect fits, the error of the one that read furthest is reported.
type LineError = (u64, DataError);

struct Table {
    header: Vec<String>,
    /// Each with its line.
    rows: Vec<(u64, Vec<Option<Number>>)>,
    /// The first line of empty cells that lies between two rows.
    gap: Option<u64>,
}

pub(super) fn parse(text: &str, options: &LoadOptions, notes: &mut Vec<String>) -> Result<Tensor, DataError> {
    let (tensor, gap) = best_reading(text, options)?;
    notes.extend(gap.map(|line| format!("line {line} has only empty cells, and such rows are left out")));
    Ok(tensor)
}

/// With the table's `gap`.
fn best_reading(text: &str, options: &LoadOptions) -> Result<(Tensor, Option<u64>), DataError> {
    let read = |text: &str, dialect| {
        Table::read(text, dialect, options).and_then(|table| Ok(((table.tensor(options)?, table.gap), table)))
    };
    // As `numpy.savetxt` writes it. Spaces can also group a number's digits, but not so that they make even columns.
    let is_spaced =
        |line: &str| line.trim().contains(' ') && line.split_whitespace().all(|it| number(it, '.').is_some());
    let is_plain = |line: &str| line.starts_with('#') || !line.contains([',', ';']);
    if options.decimal != Some(',') && text.lines().any(is_spaced) && text.lines().all(is_plain) && !text.contains('\t')
    {
        match read(&text.lines().map(|line| line.split_whitespace().join(" ")).join("\n"), (' ', '.')) {
            Ok((reading, _)) => return Ok(reading),
            Err((_, error)) if text.lines().any(|line| is_spaced(line) && number(line.trim(), '.').is_none()) => {
                return Err(error);
            }
            Err(_) => {}
        }
    }
    let data = || text.lines().filter(|line| !line.contains(|c: char| c.is_alphabetic() && !"eE".contains(c)));
    let is_split_by = |separator: char| data().any(|line| line.contains(separator));
    let plausible = |&(separator, decimal): &Dialect| match (separator, decimal) {
        _ if options.decimal.is_some_and(|chosen| chosen != decimal) => false,
        // A lone column has no separator to show that its commas are decimal.
        (';', ',') => text.contains(';') || is_split_by(',') || options.decimal.is_some(),
        (',', ',') => data().any(|line| line.split('"').skip(1).step_by(2).any(|quoted| quoted.contains(','))),
        (',', _) => true,
        _ => text.contains(separator),
    };
    let (mut readings, mut fitting_header) = (Vec::new(), Vec::new());
    let mut furthest: Option<LineError> = None;
    for dialect in DIALECTS.into_iter().filter(plausible) {
        match read(text, dialect) {
            Ok((tensor, table)) if table.header.len() > 1 && table.header.len() == table.rows[0].1.len() => {
                fitting_header.push((dialect, tensor))
            }
            Ok((tensor, _)) => readings.push((dialect, tensor)),
            Err(error) if furthest.as_ref().is_none_or(|(line, _)| error.0 > *line) => furthest = Some(error),
            Err(_) => {}
        }
    }
    // A header that fits the rows shows the separator.
    let readings = if fitting_header.is_empty() { readings } else { fitting_header };
    let Some((first, tensor)) = readings.first() else {
        return Err(furthest.map_or_else(
            || DataError::malformed("the decimal mark must be `.` or `,`", "give one of the two"),
            |(_, error)| error,
        ));
    };
    // Spreadsheets use semicolons because their commas are decimal.
    let is_usual = *first == (';', ',') && is_split_by(';') && !is_split_by('.');
    if is_usual || readings.iter().all(|(_, other)| other == tensor) {
        return Ok(tensor.clone());
    }
    let (line, example) = (1..)
        .zip(text.lines())
        .find(|(_, line)| line.contains([',', '.']) && !line.contains(char::is_alphabetic))
        .unwrap_or((1, ""));
    let message = format!("its decimal mark could be a point or a comma, as in `{example:.40}` on line {line}");
    Err(DataError::malformed(message, "say which: `load(path, #{ decimal: \".\" })` or `#{ decimal: \",\" }`"))
}

impl Table {
    /// Beside a column that is chosen by name, others may hold anything.
    fn read(text: &str, (separator, decimal): Dialect, options: &LoadOptions) -> Result<Self, LineError> {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(separator as u8);
        let (mut table, mut empty_line) = (Self { header: Vec::new(), rows: Vec::new(), gap: None }, None);
        let (mut is_counting, mut are_fractions) = (false, true);
        for record in reader.from_reader(text.as_bytes()).into_records() {
            let record = record.map_err(|error| (0, std::io::Error::from(error).into()))?;
            let (line, start) = record.position().map_or((0, 0), |at| (at.line(), at.byte() as usize));
            let mut cells: Vec<&str> = record.iter().collect();
            // pandas writes the NaN of a lone column so.
            if cells == [""] && text.get(start..).is_some_and(|rest| rest.trim_start().starts_with("\"\"")) {
                cells[0] = "nan";
            }
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
            let is_first = table.rows.is_empty();
            if cells.is_empty() {
                empty_line = empty_line.or((record.len() > 1 && !is_first).then_some(line));
                continue;
            }
            let numbers: Vec<Option<Number>> = cells.iter().map(|cell| number(cell, decimal)).collect();
            let only = table.header.iter().position(|title| Some(title) == options.name.as_ref());
            let non_number = (0..cells.len())
                .filter(|&column| only.is_none_or(|only| only == column))
                .find(|&column| !cells[column].is_empty() && numbers[column].is_none());
            let is_comment = cells[0] == "#" || cells[0].starts_with("# ");
            let is_text =
                non_number.is_some() && numbers.iter().all(Option::is_none) && cells.iter().all(|it| is_title(it));
            let is_stated = options.header == Some(true) && table.header.is_empty();
            if is_first && (is_comment || is_text || is_stated) {
                // A row of units can follow the header.
                if only.is_none() {
                    let titles = cells.into_iter().filter(|cell| *cell != "#").map(String::from);
                    table.header = titles.collect();
                    let is_wanted = |title: &&mut String| title.strip_prefix("# ") == options.name.as_deref();
                    table.header.iter_mut().filter(is_wanted).for_each(|title| *title = title.replacen("# ", "", 1));
                }
            } else if let Some(column) = non_number.filter(|_| !is_comment) {
                let message = format!("`{:.40}` on line {line} is not a number", cells[column]);
                let fix = "correct the cell, or read one column alone: `load(path, #{ name: \"x\" })`";
                return Err((line, DataError::malformed(message, fix)));
            } else if !is_comment {
                let titles = cells.iter().skip_while(|cell| cell.is_empty());
                is_counting |= is_first && titles.zip(0..).all(|(cell, column)| **cell == column.to_string());
                are_fractions &= is_first || cells.last().is_some_and(|cell| cell.parse::<i128>().is_err());
                table.gap = table.gap.or(empty_line);
                table.rows.push((line, numbers));
            }
        }
        match &table.rows[..] {
            [] => Err((0, DataError::malformed("it holds no number", "check the file"))),
            // pandas gives columns that have no names the titles 0, 1, 2 and so on, and writes a whole float as `2.0`.
            [(line, _), _, ..]
                if is_counting && are_fractions && table.header.is_empty() && options.header.is_none() =>
            {
                let message =
                    format!("line {line} could be data, or the header that pandas gives columns with no names");
                let fix = "say which: `load(path, #{ header: true })` or `#{ header: false }`";
                Err((u64::MAX, DataError::malformed(message, fix)))
            }
            _ => Ok(table),
        }
    }

    /// Whether the first column numbers the rows, as pandas and R do under an empty title.
    fn has_index(&self) -> Result<bool, LineError> {
        let firsts = || self.rows.iter().map(|(_, row)| row.first().copied().flatten());
        if self.header.first().is_none_or(|title| !title.is_empty()) || firsts().all(|it| it.is_none()) {
            return Ok(false);
        }
        let counts_from =
            |start| firsts().zip(start..).all(|(it, row)| matches!(it, Some(Number::Int(it)) if it == row));
        let message = "its first column has no title, and could be data or the labels of the rows".into();
        (counts_from(0) || counts_from(1))
            .then_some(true)
            .ok_or_else(|| (u64::MAX, choose_name(message, self.header.iter().skip(1).map(String::as_str))))
    }

    fn tensor(&self, options: &LoadOptions) -> Result<Tensor, LineError> {
        let width = self.rows.iter().map(|(_, row)| row.len()).max().unwrap_or(0);
        let columns: Vec<usize> = match &options.name {
            Some(name) => {
                let titles = || self.header.iter().map(String::as_str);
                let missing = || (u64::MAX - 1, choose_name(format!("it has no column `{name}`"), titles()));
                vec![self.header.iter().position(|title| title == name).ok_or_else(missing)?]
            }
            None => (usize::from(self.has_index()?)..width)
                .filter(|&column| self.rows.iter().any(|(_, row)| row.get(column).is_some_and(Option::is_some)))
                .collect(),
        };
        let (ty, mut bits) = (options.ty.unwrap_or(Type::F64), Vec::new());
        for ((line, row), &column) in self.rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column))) {
            let refuse = |what: String, fix: String| {
                (*line, DataError::malformed(format!("on line {line}, column {} {what}", column + 1), fix))
            };
            let value =
                row.get(column).copied().flatten().ok_or_else(|| {
                    refuse("is empty".into(), "fill it, if need be with `nan`, or remove the row".into())
                })?;
            if options.ty.is_none() && matches!(value, Number::Int(int) if int as f64 as i128 != int) {
                let fix = "write `load(path, #{ type: I64 })`, or U64".into();
                return Err(refuse("has more digits than an f64".into(), fix));
            }
            let value = match value {
                Number::Bool(truth) if ty != Type::Bool => Number::Int(truth.into()),
                value => value,
            };
            bits.push(Scalar::new(ty, value).map_err(|error| refuse(format!("is wrong: {error}"), error.fix()))?.bits);
        }
        let shape = Extents::new([self.rows.len()].into_iter().chain(Some(columns.len()).filter(|&count| count != 1)));
        shape.and_then(|shape| Tensor::from_bits(ty, &bits)?.shaped(&shape)).map_err(|error| (u64::MAX, error))
    }
}

/// Not a mistyped number, a spreadsheet's `#N/A` or a word for a missing value, which must not be passed over as a title.
fn is_title(cell: &str) -> bool {
    let starts_as_a_value = cell.starts_with(|c: char| c.is_ascii_digit() || "+-−.#$€".contains(c));
    let is_missing = ["n/a", "<na>", "null", "none", "missing"].contains(&cell.to_ascii_lowercase().as_str());
    !(starts_as_a_value || is_missing) || cell.contains(' ') && cell.chars().filter(|c| c.is_alphabetic()).count() > 3
}

fn number(cell: &str, decimal: char) -> Option<Number> {
    if let Ok(truth) = cell.to_ascii_lowercase().parse() {
        return Some(Number::Bool(truth));
    }
    // R writes a missing value as `NA`.
    let cell = if cell == "NA" { "nan".into() } else { cell.replace('−', "-") };
    let (whole, rest) = cell.split_at(cell.find([decimal, 'e', 'E']).unwrap_or(cell.len()));
    let groups: Vec<&str> = whole.split(['.', ',', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    let (lead, are_digits) =
        (groups[0].trim_start_matches(['-', '+']), |group: &str| group.bytes().all(|byte| byte.is_ascii_digit()));
    let is_grouped = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3 && are_digits(group));
    if groups.len() > 1 && !is_grouped {
        return None;
    }
    let plain = groups.concat() + rest.replacen(decimal, ".", 1).as_str();
    let int = plain.parse().ok().filter(|&int| int != 0 || !plain.starts_with('-'));
    int.map(Number::Int).or_else(|| plain.parse().ok().map(Number::Float))
}

pub(super) fn encode(tensor: &Tensor) -> Vec<u8> {
    let line = |element: Scalar| match element.number() {
        Number::Float(float) => format!("{float:?}\n"),
        other => format!("{other}\n"),
    };
    tensor.iter().map(line).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, options: LoadOptions) -> Result<Vec<f64>, String> {
        let tensor = parse(text, &options, &mut Vec::new()).map_err(|error| error.to_string())?;
        Ok(tensor.iter().map(|element| element.number().to_f64()).collect())
    }

    #[test]
    fn a_table_reads_the_same_however_it_was_saved() {
        for text in [
            "1.5,-2\n1234.25,3e-2\n",
            "1,5;-2\r\n1234,25;3E-02\r\n",
            "sep=;\nWeights, layer 1;;\n;;\nx;y;\n1,5;−2;\n\n;;\n1.234,25;0,03;\n",
            "2024 results\nx,y\n\"1.5\", -2\n\"1,234.25\",0.03",
            "x\ty\n1,5\t-2\n1\u{a0}234,25\t0,03\n",
            ",x,y\n,1.5,-2\n,1234.25,0.03\n",
            "x,y\n\"1,5\",-2\n\"1234,25\",\"0,03\"\n",
            "x\n1,5\n-2\n1234,25\n0,03\n",
            "1.5;-2\n1234.25;0.03\n",
            ",x,y\n0,1.5,-2\n1,1234.25,0.03\n",
            "\"\",\"x\",\"y\"\n\"1\",1.5,-2\n\"2\",1234.25,0.03\n",
            "# run 7\n# x,y\n1.5e+00,-2.0e+00\n1.23425e+03,3.0e-02\n# 2 rows\n",
            "# x y\n   1.5   -2\r\n1234.25 0.03\n",
            "x\n1,5\n-2\n1 234,25\n0,03\n",
        ] {
            assert_eq!(read(text, LoadOptions::default()), Ok(vec![1.5, -2.0, 1234.25, 0.03]), "{text}");
        }
    }

    #[test]
    fn what_is_not_clear_is_refused_with_its_cause() {
        for (text, cause) in [
            ("1,5\n2,25\n", "a point or a comma"),
            ("1.234;5\n2.500;6\n", "a point or a comma"),
            ("1.5,2,3\n4,,6\n", "line 2, column 2 is empty"),
            ("1.5,2,3\n4,5\n", "line 2, column 3 is empty"),
            ("1.5x\n2\n", "`1.5x` on line 1"),
            ("#N/A\n2\n", "`#N/A` on line 1"),
            ("x;y\n1,5;2\ntotal;2\n", "`total` on line 3"),
            ("9007199254740993\n", "more digits"),
            ("x,y\n", "no number"),
            ("0\n0.5\n1.5\n", "the header that pandas gives"),
            (",0,1\n0,0.5,2.0\n1,1.5,3.0\n", "the header that pandas gives"),
            (",x\n3,0.5\n7,1.5\n", "the labels of the rows"),
            ("x\nNULL\n1.5\n", "`NULL` on line 2"),
            ("1.5 2\n3\n", "line 2, column 2 is empty"),
        ] {
            assert!(read(text, LoadOptions::default()).is_err_and(|message| message.contains(cause)), "{text}");
        }
    }

    #[test]
    fn a_missing_value_is_a_nan_in_its_row() {
        for (text, values) in [
            ("x\n1.5\n\"\"\n3.5\n", "[1.5, NaN, 3.5]"),
            ("x\r\n\"\"\r\n \r\n3.5\r\n", "[NaN, 3.5]"),
            ("\"x\",\"y\"\nNA,NA\n1.5,NA\n", "[NaN, NaN, 1.5, NaN]"),
            ("nan 1.5\n2 inf\n", "[NaN, 1.5, 2.0, inf]"),
        ] {
            assert_eq!(format!("{:?}", read(text, LoadOptions::default()).unwrap()), values, "{text}");
        }
        let mut notes = Vec::new();
        for text in ["x,y\n,\n1.5,2\n,\n", "x,y\n1.5,2\n,\n3.5,4\n"] {
            parse(text, &LoadOptions::default(), &mut notes).unwrap();
        }
        assert_eq!(notes, ["line 3 has only empty cells, and such rows are left out"]);
    }

    #[test]
    fn spaces_part_columns_unless_those_would_be_uneven() {
        assert_eq!(read("1 234\n5 678\n", LoadOptions::default()), Ok(vec![1.0, 234.0, 5.0, 678.0]));
        assert_eq!(read("1 234\n56\n", LoadOptions::default()), Ok(vec![1234.0, 56.0]));
        let named = |text| read(text, LoadOptions { name: Some("x".into()), ..LoadOptions::default() });
        assert_eq!([named("# x y\n1 2\n"), named("# x,y\n1,2\n")], [Ok(vec![1.0]), Ok(vec![1.0])]);
    }

    #[test]
    fn a_header_or_an_option_settles_what_is_open() {
        let headed = |text, header| read(text, LoadOptions { header, ..LoadOptions::default() });
        assert_eq!(headed(",0\n0,0.5\n1,1.5\n", Some(true)), Ok(vec![0.5, 1.5]));
        assert_eq!(
            [headed("0\n0.5\n", Some(false)), headed("0.0\n0.5\n", None)],
            [Ok(vec![0.0, 0.5]), Ok(vec![0.0, 0.5])]
        );
        assert_eq!(headed("0\n0.5\n1\n", None), Ok(vec![0.0, 0.5, 1.0]));
        assert_eq!(read("a,b\n1,5\n", LoadOptions::default()), Ok(vec![1.0, 5.0]));
        assert_eq!(read("a,b\n1,5\n", LoadOptions { name: Some("b".into()), ..LoadOptions::default() }), Ok(vec![5.0]));
        let column = |text| read(text, LoadOptions { name: Some("b".into()), ..LoadOptions::default() });
        assert_eq!(column("label,b\n,kg\nfirst,2.5\n#2,3\n"), Ok(vec![2.5, 3.0]));
        assert!(column("label,b\nfirst,2.5\nsecond,many\n").is_err_and(|cause| cause.contains("`many` on line 3")));
        assert_eq!(read("1,5\n", LoadOptions { decimal: Some('.'), ..LoadOptions::default() }), Ok(vec![1.0, 5.0]));
        assert_eq!(read("1,5\n", LoadOptions { decimal: Some(','), ..LoadOptions::default() }), Ok(vec![1.5]));
        assert_eq!(read("1,5\n", LoadOptions { ty: Some(Type::U8), ..LoadOptions::default() }), Ok(vec![1.0, 5.0]));
    }
}
