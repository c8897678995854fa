//! A table read in one dialect: which rows are titles, and which columns are values.

use crate::data::{
    DataError, Extents, Number, Scalar, Tensor, Type,
    file::{LoadOptions, Loaded, choose_name},
};
use itertools::Itertools;

/// A separator and a decimal mark.
pub(super) type Dialect = (char, char);

pub(super) enum Refusal {
    /// The dialect does not fit this line.
    At(u64, DataError),
    /// It fits, but the table can be taken in two ways.
    Doubt(DataError),
}

impl Refusal {
    pub fn progress(&self) -> u64 {
        if let Self::At(line, _) = self { *line } else { u64::MAX }
    }
}

#[derive(Default)]
pub(super) struct Table {
    /// The last row of titles, or else the last comment, above the numbers.
    header: Vec<String>,
    has_titles: bool,
    /// Each with its line. Empty cells at its end are left out.
    rows: Vec<(u64, Vec<Option<Number>>)>,
}

impl Table {
    /// Beside a column that is chosen by name, others may hold anything.
    pub fn read(text: &str, (separator, decimal): Dialect, options: &LoadOptions) -> Result<Self, Refusal> {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(separator as u8);
        let (mut table, mut first_row, mut has_values) = (Self::default(), None, false);
        for record in reader.from_reader(text.as_bytes()).into_records() {
            let record = record.map_err(|error| Refusal::At(0, std::io::Error::from(error).into()))?;
            let (line, start) = record.position().map_or((0, 0), |at| (at.line(), at.byte() as usize));
            let mut cells = Vec::from_iter(&record);
            // pandas writes the NaN of a lone column so. Above a header it is a blank row.
            let is_blank = cells == [""] && text.get(start..).is_some_and(|it| it.trim_start().starts_with("\"\""));
            if is_blank {
                cells[0] = "nan";
            }
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
            let numbers = Vec::from_iter(cells.iter().map(|cell| number(cell, decimal)));
            if cells.is_empty() {
                let is_below_the_top = table.has_titles || first_row.is_some();
                table.rows.extend((record.len() > 1 && is_below_the_top).then_some((line, numbers)));
            } else if is_comment(cells[0]) && (cells[0] != "#" || separator == ' ' || cells.len() == 1) {
                if first_row.is_none() && !table.has_titles {
                    cells[0] = cells[0][1..].trim_start();
                    table.header = cells.into_iter().skip_while(|it| it.is_empty()).map(String::from).collect();
                }
            } else if !has_values
                && !is_blank
                && (numbers.iter().all(Option::is_none) && cells.iter().all(|it| is_title(it))
                    || options.header == Some(true) && !(table.has_titles && table.header.len() >= cells.len()))
            {
                // A row of units can follow the header.
                if !table.has_titles || table.columns_named(options).next().is_none() {
                    (table, first_row) = (Self::titled(cells.into_iter().map(String::from).collect()), None);
                }
            } else {
                // R gives the names of its rows no title, not even an empty one.
                if first_row.is_none() && options.name.is_some() && table.lacks_first_title(cells.len()) {
                    table.header.insert(0, String::new());
                }
                let only = table.columns_named(options).next();
                let is_read = |column: &usize| only.is_none_or(|only| only == *column) && !cells[*column].is_empty();
                if let Some(column) = (0..cells.len()).filter(is_read).find(|&column| numbers[column].is_none()) {
                    let message = format!("`{:.40}` on line {line} is not a number", cells[column]);
                    let fix = "correct the cell, or read one column alone: `load(path, #{ name: \"x\" })`";
                    return Err(Refusal::At(line, DataError::malformed(message, fix)));
                }
                first_row.get_or_insert_with(|| Vec::from_iter(cells.into_iter().map(String::from)));
                table.rows.push((line, numbers));
                has_values |= !is_blank;
            }
        }
        let first_row =
            first_row.ok_or(Refusal::At(0, DataError::malformed("it holds no number", "check the file")))?;
        if options.header.is_some() { Ok(table) } else { table.with_header_settled(first_row) }
    }

    fn titled(header: Vec<String>) -> Self {
        Self { header, has_titles: true, rows: Vec::new() }
    }

    /// For the headers of pandas and R that are not known by their own cells.
    fn with_header_settled(mut self, first_row: Vec<String>) -> Result<Self, Refusal> {
        let (line, below) = (self.rows[0].0, &self.rows[1..]);
        let is_float = |column| below.iter().all(|(_, row)| matches!(row.get(column), Some(Some(Number::Float(_)))));
        let may_be_header = !self.has_titles && !below.is_empty();
        if self.lacks_first_title(first_row.len()) && numbers_rows(&self.rows) {
            if self.header.len() == 1 {
                let message = format!(
                    "`{:.40}` could be a heading, or the title of the column after the row numbers",
                    self.header[0]
                );
                let fix =
                    "give it as `name` to read that column, or write `load(path, #{ header: false })` to read both";
                return Err(Refusal::Doubt(DataError::malformed(message, fix)));
            }
            self.header.insert(0, String::new());
        } else if may_be_header && first_row[0].is_empty() && numbers_rows(below) {
            self = Self { rows: self.rows.split_off(1), ..Self::titled(first_row) };
        } else if may_be_header
            && first_row.iter().zip(0..).all(|(cell, column)| *cell == column.to_string())
            && (0..first_row.len()).any(is_float)
        {
            // pandas writes a whole float as `2.0`, so these are no floats of its.
            let message = format!("line {line} could be data, or the header that pandas gives columns with no names");
            let fix = "say which: `load(path, #{ header: true })` or `#{ header: false }`";
            return Err(Refusal::Doubt(DataError::malformed(message, fix)));
        }
        Ok(self)
    }

    fn lacks_first_title(&self, width: usize) -> bool {
        self.has_titles && self.header.len() + 1 == width && !self.header[0].is_empty()
    }

    fn columns_named(&self, options: &LoadOptions) -> impl Iterator<Item = usize> {
        self.header.iter().positions(|title| Some(title) == options.name.as_ref())
    }

    fn width(&self) -> usize {
        self.rows.iter().map(|(_, row)| row.len()).max().unwrap_or(0)
    }

    pub fn header_fits(&self) -> bool {
        self.header.len() > 1 && self.header.len() == self.width()
    }

    fn has_values(&self, column: usize) -> bool {
        self.rows.iter().any(|(_, row)| row.get(column).is_some_and(Option::is_some))
    }

    /// The one that is named, or else all that have a title or a value, but for the numbers of the rows.
    fn columns(&self, options: &LoadOptions) -> Result<Vec<usize>, Refusal> {
        let titles = || self.header.iter().map(String::as_str).filter(|title| !title.is_empty());
        if let Some(name) = &options.name {
            let columns = Vec::from_iter(self.columns_named(options));
            let message = format!("it has {} column `{name}`", if columns.is_empty() { "no" } else { "more than one" });
            return if columns.len() == 1 {
                Ok(columns)
            } else {
                Err(Refusal::At(u64::MAX - 1, choose_name(message, titles())))
            };
        }
        let untitled = self.header.iter().take_while(|title| title.is_empty()).count();
        if (0..untitled).any(|column| self.has_values(column)) && !(untitled == 1 && numbers_rows(&self.rows)) {
            let message = "its first column has no title, and could be data or the labels of the rows".into();
            return Err(Refusal::Doubt(choose_name(message, titles())));
        }
        let is_titled = |column| self.has_titles && self.header.get(column).is_some_and(|it: &String| !it.is_empty());
        Ok((untitled..self.width().max(self.header.len()))
            .filter(|&column| is_titled(column) || self.has_values(column))
            .collect())
    }

    pub fn values(&self, options: &LoadOptions) -> Result<Loaded, Refusal> {
        let is_nan = options.empty_is_nan == Some(true);
        let (columns, empty_columns): (Vec<_>, Vec<_>) =
            self.columns(options)?.into_iter().partition(|&it| is_nan || options.name.is_some() || self.has_values(it));
        let (rows, empty_rows): (Vec<_>, Vec<_>) = self.rows.iter().partition(|(_, row)| is_nan || !row.is_empty());
        let (ty, mut bits, mut are_floats) = (options.ty.unwrap_or(Type::F64), Vec::new(), true);
        for ((line, row), &column) in rows.iter().cartesian_product(&columns) {
            let refuse = |what: String, fix: String| {
                Refusal::At(*line, DataError::malformed(format!("on line {line}, column {} {what}", column + 1), fix))
            };
            let value = match row.get(column).copied().flatten().or(is_nan.then_some(Number::Float(f64::NAN))) {
                None => {
                    let fix = "fill it, or write `load(path, #{ empty_is_nan: true })`".into();
                    return Err(refuse("is empty".into(), fix));
                }
                Some(Number::Int(int)) if options.ty.is_none() && int as f64 as i128 != int => {
                    let fix = "write `load(path, #{ type: I64 })`, or U64".into();
                    return Err(refuse("has more digits than an f64".into(), fix));
                }
                Some(Number::Bool(truth)) if ty != Type::Bool => Number::Int(truth.into()),
                Some(value) => value,
            };
            are_floats &= matches!(value, Number::Float(_));
            bits.push(Scalar::new(ty, value).map_err(|error| refuse(format!("is wrong: {error}"), error.fix()))?.bits);
        }
        let shape = Extents::new([rows.len()].into_iter().chain(Some(columns.len()).filter(|&count| count != 1)));
        let tensor = shape.and_then(|shape| Tensor::from_bits(ty, &bits)?.shaped(&shape)).map_err(Refusal::Doubt)?;
        // pandas writes a NaN as an empty cell, and then every number of that column as a float.
        let row = empty_rows.first().filter(|_| are_floats).map(|(line, _)| format!("line {line}"));
        let column = empty_columns.first().map(|&column| format!("the column `{:.40}`", self.header[column]));
        Ok(Loaded { tensor, left_out: row.or(column).filter(|_| options.empty_is_nan.is_none()) })
    }
}

/// Whether the first column counts the rows, from 0 as pandas does or from 1 as R does.
fn numbers_rows(rows: &[(u64, Vec<Option<Number>>)]) -> bool {
    let firsts = || rows.iter().filter_map(|(_, row)| row.first());
    [0, 1]
        .into_iter()
        .any(|start| firsts().zip(start..).all(|(it, row)| matches!(it, Some(Number::Int(it)) if *it == row)))
}

pub(super) fn is_comment(line: &str) -> bool {
    line == "#" || line.starts_with("# ")
}

/// Not a mistyped number, a spreadsheet's `#N/A` or a word for a missing value, which must not be passed over as a title.
pub(super) fn is_title(cell: &str) -> bool {
    let starts_as_a_value = cell != "#" && cell.starts_with(|c: char| c.is_ascii_digit() || "+-−.#".contains(c));
    let letters = cell.chars().filter(|c| c.is_alphabetic()).count();
    let is_an_amount = letters == 0 && cell.contains(char::is_numeric);
    let is_missing = ["n/a", "<na>", "null", "none", "missing"].contains(&cell.to_ascii_lowercase().as_str());
    !(starts_as_a_value || is_an_amount || is_missing) || cell.contains(' ') && letters > 3
}

pub(super) fn number(cell: &str, decimal: char) -> Option<Number> {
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
