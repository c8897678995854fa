//! A shrunk case as a short script, with its large tensors in files beside it.

use super::search::{DetectedBy, Symptom};
use crate::{
    check::{Case, Expectations},
    data::{Tensor, Tolerance, file},
    script::{Purpose, is_long, write_stored_test},
};
use std::{
    cell::RefCell,
    fs, io,
    path::{Path, PathBuf},
};

/// How the case may be written, the better way first. A `check` that has nothing to compare would fail even when the
/// kernel is mended.
pub(super) fn purposes(case: &Case, symptom: &Symptom) -> impl Iterator<Item = Purpose> + use<> {
    let has_answer = case.is_scripted() && case.run().is_ok_and(|run| run.writable_buffers().next().is_some());
    let sanitizes = symptom.detected_by() == DetectedBy::Sanitizer && !has_answer && case.expectations.sample.is_none();
    sanitizes.then_some(Purpose::Sanitize).into_iter().chain([Purpose::Check])
}

/// The files that were written for it are removed again, unless it is kept.
pub(super) struct Script {
    pub text: String,
    folder: Option<PathBuf>,
    new_files: Vec<PathBuf>,
}

impl Script {
    /// Writes the data of a script that is to be at `out`. A file is named by its contents, so none is ever replaced.
    pub fn write(case: &Case, purpose: Purpose, name_and_comment: (&str, &str), out: &Path) -> io::Result<Self> {
        let mut case = case.clone();
        if let Purpose::Sanitize = purpose {
            let Expectations { ranges, scratch, allow, .. } = case.expectations;
            case.expectations = Expectations { ranges, scratch, allow, ..Expectations::within(Tolerance::EXACT) };
        }
        let (folder, stored) = (out.with_extension("data"), RefCell::new(Vec::new()));
        let store = |tensor: &Tensor| {
            let digest =
                blake3::Hasher::new().update(tensor.ty().to_string().as_bytes()).update(tensor.bytes()).finalize();
            let name = is_long(tensor).then(|| format!("{:.16}.npy", digest.to_hex()))?;
            stored.borrow_mut().push((folder.join(&name), tensor.clone()));
            Some(format!("{}/{name}", folder.file_name()?.display()))
        };
        let text = write_stored_test(&case, purpose, name_and_comment, out.parent().unwrap_or(out), &store);
        let stored = stored.into_inner();
        let mut script = Self { text, folder: (!stored.is_empty()).then_some(folder), new_files: Vec::new() };
        for (path, tensor) in stored.into_iter().filter(|(path, _)| !path.exists()) {
            file::save(&tensor, &path).map_err(io::Error::other)?;
            script.new_files.push(path);
        }
        Ok(script)
    }

    /// Its text, and the folder of its data.
    pub fn keep(mut self) -> (String, Option<PathBuf>) {
        self.new_files.clear();
        (std::mem::take(&mut self.text), self.folder.take())
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        // What cannot be removed does no harm, and a folder that still holds something stays.
        self.new_files.iter().for_each(|path| _ = fs::remove_file(path));
        self.folder.iter().for_each(|folder| _ = fs::remove_dir(folder));
    }
}
