//! `load` and `save`.

use crate::{
    check::Failure,
    data::{
        DataError,
        file::{self, LoadOptions},
    },
    script::call::{Api, value},
};
use std::path::Path;

pub(super) fn bind(api: &mut Api) {
    api.about(
        "Reads a .npy, .npz, .safetensors or .csv file. `name` chooses one of its tensors or columns, and `type` converts the \
         values. The tensor is flat, unless `shape` is true. For a .csv file, `decimal` is the decimal mark, and `header` says \
         whether a first row of numbers holds titles.",
    );
    api.function(
        "load(path, #{ name: text, shape: bool, type: TYPE, decimal: mark, header: bool }?) -> Tensor",
        |call| {
            let (path, options) =
                (call.path(&call.arg::<String>(0)?), call.options(1, &["name", "shape", "type", "decimal", "header"])?);
            let decimal = options.get::<String>("decimal")?.map(|mark| mark.parse().unwrap_or_default());
            let reading = LoadOptions {
                name: options.get("name")?,
                ty: options.get("type")?,
                decimal,
                header: options.get("header")?,
            };
            call.host.files.dependencies.borrow_mut().will_read(&path);
            let mut notes = Vec::new();
            let tensor = file::load(&path, &reading, &mut notes).map_err(|error| file_error("read", &path, &error))?;
            for note in notes.into_iter().map(|note| format!("in {}, {note}", path.display())) {
                let known = &mut call.check_context().tally.notes;
                known.extend((!known.contains(&note)).then_some(note));
            }
            value(if options.get("shape")? == Some(true) { tensor } else { super::shapes::flat(tensor)? })
        },
    );
    api.about("Writes a tensor, in the format that the path's ending names. All but a .csv file keep its shape.");
    api.function("save(tensor, path)", |call| {
        let path = call.path(&call.arg::<String>(1)?);
        call.host.files.require_writable(&path)?;
        // A mutant's results must not replace the real ones.
        if call.checker().probing.interceptor.as_ref().is_some_and(|interceptor| !interceptor.is_faithful()) {
            return value(());
        }
        call.host.files.dependencies.borrow_mut().wrote(&path);
        value(file::save(&call.arg(0)?, &path).map_err(|error| file_error("write", &path, &error))?)
    });
}

fn file_error(verb: &str, path: &Path, error: &DataError) -> Failure {
    Failure::mistake(format!("cannot {verb} {}: {error}", path.display()), error.fix())
}
