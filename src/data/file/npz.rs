//! NumPy's `.npz` files, which are ZIP archives of `.npy` files. Only the wanted array is unpacked.

use super::{choose_tensor, npy};
use crate::data::{DataError, Tensor, Type};
use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read, Write},
    path::Path,
};
use zip::{ZipArchive, ZipWriter, result::ZipError, write::SimpleFileOptions};

pub(super) fn load(path: &Path, name: Option<&str>, wanted: Option<Type>) -> Result<Tensor, DataError> {
    let damaged =
        |why: ZipError| DataError::malformed(format!("it is not a sound .npz file: {why}"), "save or fetch it again");
    let mut archive = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(damaged)?;
    let entries = archive.file_names().collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    let names = Vec::from_iter(entries.iter().filter_map(|entry| entry.strip_suffix(".npy")));
    let entry = format!("{}.npy", choose_tensor(name, &names)?);
    let mut array = archive.by_name(&entry).map_err(damaged)?;
    let tensor = npy::read(&mut array, wanted)?;
    // The checksum is tested only at the entry's end.
    match array.read(&mut [0])? {
        0 => Ok(tensor),
        _ => Err(damaged(io::Error::other("an array is longer than its shape").into())),
    }
}

/// Under the name that `numpy.savez` gives its first array.
pub(super) fn encode(tensor: &Tensor) -> Result<Vec<u8>, DataError> {
    let (array, mut archive) = (npy::encode(tensor)?, ZipWriter::new(Cursor::new(Vec::new())));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored).large_file(true);
    archive.start_file("arr_0.npy", options).map_err(io::Error::from)?;
    archive.write_all(&array)?;
    Ok(archive.finish().map_err(io::Error::from)?.into_inner())
}
