//! A back end's own programs.

use crate::{
    backend::protocol::{Bytes, Program},
    base::require_within_limit,
    check::{BackendKernel, Code, Failure, Kernel},
    script::{
        call::{Api, Call, Outcome, mistake, value},
        convert::{FromScript, describe},
    },
};
use rhai::{Dynamic, Map};
use serde_json::Value;
use std::{path::PathBuf, rc::Rc};

pub(super) fn bind(api: &mut Api) {
    api.about("The name of the back end that the user has chosen, such as \"vyre\", or \"\" if there is none.");
    api.function("backend_name() -> String", |call| {
        value(call.check_context().backend()?.map(|it| it.name.to_string()).unwrap_or_default())
    });
    api.about(
        "A program that the back end builds by name, from arguments that are numbers, bools and strings. It has its own \
         buffers' names, and runs only on the back end's paths.",
    );
    api.function("backend_kernel(name, #{ name: value }?) -> Kernel", |call| {
        let (name, given): (String, Map) = (call.arg(0)?, call.optional(1)?.unwrap_or_default());
        let arguments =
            given.iter().map(|(key, it)| Ok((key.to_string(), argument(key, it)?))).collect::<Outcome<_>>()?;
        kernel(call, &name.clone(), Program::Named { name, arguments }, None)
    });
    api.about("The same for a program that is saved in a file, in the back end's own format.");
    api.function("backend_file(path) -> Kernel", |call| {
        let path = call.path(&call.arg::<String>(0)?);
        call.host.files.dependencies.borrow_mut().will_read(&path);
        let bytes = require_within_limit(&path).and_then(|()| std::fs::read(&path));
        let bytes = bytes.map_err(|error| Failure::unreadable(&path, &error))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        kernel(call, &name, Program::Serialized(Bytes(bytes)), Some(path))
    });
}

fn argument(name: &str, given: &Dynamic) -> Outcome<Value> {
    let number = given.as_int().map(Value::from).or(given.as_float().map(Value::from)).ok().filter(Value::is_number);
    number.or(given.as_bool().ok().map(Value::from)).or(String::from_script(given).map(Value::from)).map_or_else(
        || mistake(format!("the argument `{name}` cannot be {}", describe(given)), "give a number, a bool or a string"),
        Ok,
    )
}

fn kernel(call: &Call, name: &str, program: Program, file: Option<PathBuf>) -> Outcome {
    let kernel = BackendKernel::describe(name, (program, file), call.at(), &mut call.check_context())?;
    value(Rc::new(Kernel::new(Code::Backend(kernel))))
}
