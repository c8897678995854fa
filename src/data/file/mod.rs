//! Tensors in files. The extension names the format.

mod csv;
mod npy;
mod npz;
mod safetensors;

use super::{DataError, Scalar, Tensor, Type};
use crate::base::{Source, regular_file_len, write_whole};
use std::{fs::File, io::BufReader, path::Path};

/// What a file may leave open.
#[derive(Default)]
pub struct LoadOptions {
    /// One of several tensors, or of a table's columns.
    pub name: Option<String>,
    /// The type that every value must fit.
    pub ty: Option<Type>,
    /// A table's decimal mark.
    pub decimal: Option<char>,
    /// Whether a table's first row holds titles, even if they look like numbers.
    pub header: Option<bool>,
    /// Whether a table's empty cells are missing values.
    pub empty_is_nan: Option<bool>,
}

pub struct Loaded {
    pub tensor: Tensor,
    /// An empty row or column of a table that could stand for missing values.
    pub left_out: Option<String>,
}

enum Format {
    Npy,
    Npz,
    Safetensors,
    Csv,
}

fn format(path: &Path) -> Result<Format, DataError> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("npy") => Ok(Format::Npy),
        Some("npz") => Ok(Format::Npz),
        Some("pt" | "pth") => Err(DataError::malformed(
            "PyTorch's own files are pickles, which only Python can read",
            "convert it in Python: `safetensors.torch.save_file({\"x\": torch.load(\"x.pt\").contiguous()}, \"x.safetensors\")`; \
             for a state dict, give `save_file` the dict itself",
        )),
        Some("safetensors") => Ok(Format::Safetensors),
        Some("csv" | "tsv") => Ok(Format::Csv),
        _ => Err(DataError::malformed("its format is not supported", "use a .npy, .npz, .safetensors or .csv file")),
    }
}

/// In the shape that the file gives it. A table has its rows and columns.
pub fn load(path: &Path, options: &LoadOptions) -> Result<Loaded, DataError> {
    let (format, _) = (format(path)?, regular_file_len(path)?);
    let stored = match format {
        Format::Csv => return csv::parse(&Source::read(path)?.text, options),
        Format::Safetensors => safetensors::load(path, options.name.as_deref())?,
        Format::Npy if options.name.is_some() => {
            return Err(DataError::malformed("a .npy file has no names in it", "leave out `name`"));
        }
        Format::Npy => npy::read(BufReader::new(File::open(path)?), options.ty)?,
        Format::Npz => npz::load(path, options.name.as_deref(), options.ty)?,
    };
    let tensor = match options.ty {
        Some(ty) if ty != stored.ty() => Tensor::try_tabulate(ty, stored.len(), |index| {
            Ok::<_, DataError>(Scalar::new(ty, stored.at(index).number())?.bits)
        })?
        .shaped(&stored.shape())?,
        _ => stored,
    };
    Ok(Loaded { tensor, left_out: None })
}

pub fn save(tensor: &Tensor, path: &Path) -> Result<(), DataError> {
    let bytes = match format(path)? {
        Format::Npy => npy::encode(tensor)?,
        Format::Npz => npz::encode(tensor)?,
        Format::Safetensors => safetensors::encode(tensor)?,
        Format::Csv => csv::encode(tensor),
    };
    Ok(write_whole(path, &bytes)?)
}

/// The one that is `wanted`, or else the only one.
fn choose_tensor<'a>(wanted: Option<&str>, names: &[&'a str]) -> Result<&'a str, DataError> {
    let found = names.iter().copied().find(|&name| wanted.map_or(names.len() == 1, |wanted| wanted == name));
    let message =
        wanted.map_or(format!("it holds {} tensors", names.len()), |name| format!("it has no tensor `{name}`"));
    found.ok_or_else(|| choose_name(message, names.iter().copied()))
}

/// Whether a `.npy` file of ours says that it holds this type.
pub fn npy_tells(ty: Type) -> bool {
    !npy::NOT_IN_NUMPY.contains(&ty)
}

fn choose_name<'a>(message: String, names: impl Iterator<Item = &'a str>) -> DataError {
    let names = Vec::from_iter(names.take(20)).join(", ");
    DataError::malformed(message, format!("write `load(path, #{{ name: \"…\" }})` with one of: {names}"))
}
