//! Tensors in files. The extension names the format.

mod csv;
mod npy;
mod safetensors;

use super::{DataError, Scalar, Tensor, Type};
use crate::base::{Source, regular_file_len, write_whole};
use std::path::Path;

/// What a file may leave open.
#[derive(Default)]
pub struct LoadOptions {
    /// One of several tensors, or of a table's columns.
    pub name: Option<String>,
    /// The type that every value must fit.
    pub ty: Option<Type>,
    /// A table's decimal mark.
    pub decimal: Option<char>,
}

enum Format {
    Npy,
    Safetensors,
    Csv,
}

fn format(path: &Path) -> Result<Format, DataError> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("npy") => Ok(Format::Npy),
        Some("safetensors") => Ok(Format::Safetensors),
        Some("csv" | "tsv") => Ok(Format::Csv),
        _ => Err(DataError::malformed("its format is not supported", "use a .npy, .safetensors or .csv file")),
    }
}

/// In the shape that the file gives it. A table has its rows and columns.
pub fn load(path: &Path, options: &LoadOptions) -> Result<Tensor, DataError> {
    let (format, _) = (format(path)?, regular_file_len(path)?);
    let stored = match format {
        Format::Csv => return csv::parse(&Source::read(path)?.text, options),
        Format::Safetensors => safetensors::load(path, options.name.as_deref())?,
        Format::Npy if options.name.is_some() => {
            return Err(DataError::malformed("a .npy file has no names in it", "leave out `name`"));
        }
        Format::Npy => npy::load(path)?,
    };
    match options.ty {
        Some(ty) if ty != stored.ty() => Tensor::try_tabulate(ty, stored.len(), |index| {
            Ok::<_, DataError>(Scalar::new(ty, stored.at(index).number())?.bits)
        })?
        .shaped(&stored.shape()),
        _ => Ok(stored),
    }
}

pub fn save(tensor: &Tensor, path: &Path) -> Result<(), DataError> {
    let bytes = match format(path)? {
        Format::Npy => npy::encode(tensor)?,
        Format::Safetensors => safetensors::encode(tensor)?,
        Format::Csv => csv::encode(tensor),
    };
    Ok(write_whole(path, &bytes)?)
}

fn choose_name<'a>(message: String, names: impl Iterator<Item = &'a str>) -> DataError {
    let names = Vec::from_iter(names.take(20)).join(", ");
    DataError::malformed(message, format!("write `load(path, #{{ name: \"…\" }})` with one of: {names}"))
}
