//! `load` and `save`.

use crate::{
    check::Failure,
    data::{
        DataError,
        file::{self, LoadOptions, Loaded},
    },
    finding::{Finding, Kind},
    script::call::{Api, value},
};
use std::path::Path;

pub(super) fn bind(api: &mut Api) {
    api.about(
        "Reads a .npy, .npz, .safetensors or .csv file. `name` chooses one of its tensors or columns, and `type` converts the \
         values. The tensor is flat, unless `shape` is true. For a .csv file, `decimal` is the decimal mark, `header` says \
         whether a first row of numbers holds titles, and `empty_is_nan` whether empty cells are missing values.",
    );
    api.function(
        "load(path, #{ name: text, shape: bool, type: TYPE, decimal: mark, header: bool, empty_is_nan: bool }?) -> Tensor",
        |call| {
            let (path, options) =
                (call.path(&call.arg::<String>(0)?), call.options(1, &["name", "shape", "type", "decimal", "header", "empty_is_nan"])?);
            let decimal = options.get::<String>("decimal")?.map(|mark| mark.parse().unwrap_or_default());
            let reading = LoadOptions {
                name: options.get("name")?,
                ty: options.get("type")?,
                decimal,
                header: options.get("header")?,
                empty_is_nan: options.get("empty_is_nan")?,
            };
            call.host.files.dependencies.borrow_mut().will_read(&path);
            let Loaded { tensor, left_out } =
                file::load(&path, &reading).map_err(|error| file_error("read", &path, &error))?;
            if let Some(empty) = left_out {
                let message = format!("{empty} of {} is empty and was left out, but could stand for NaNs", path.display());
                let fix = "say which: `load(path, #{ empty_is_nan: true })` or `#{ empty_is_nan: false }`";
                let warning = Finding::new(Kind::Uncompared, message).fix(fix).at(&call.at());
                call.check_context().warn(warning);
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
