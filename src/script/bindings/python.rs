//! `python`: expected values from a function that a team already has.

use crate::{
    data::{Number, Tensor, Type},
    frontend::python::{self, Value},
    script::{
        call::{Api, Call, Outcome, mistake, value},
        convert::{FromScript, describe},
    },
};
use rhai::{Array, Dynamic, Map};
use std::collections::BTreeMap;

const MAX_DEPTH: usize = 32;

pub(super) fn bind(api: &mut Api) {
    api.about(
        "Calls a function of a .py file with these keyword arguments, which needs `--allow-exec`. Tensors go as NumPy arrays, \
         with BF16 and fp8 widened to float32. An array or a PyTorch tensor comes back as a tensor, or with no axis as a number, and a dict as a map.",
    );
    api.function("python(path, function, #{ name: value }?) -> ?", |call| {
        let (file, function) = (call.python_file()?, call.arg::<String>(1)?);
        let arguments = entries(call.optional(2)?.unwrap_or_default(), 0)?;
        let (mut deadline, mut printed) = (call.check_context().deadline, String::new());
        let answer = call.compiling(|context| {
            let answer;
            (answer, printed) = python::call((&file, &function), arguments, &mut deadline, context);
            answer
        });
        call.check_context().deadline = deadline;
        call.check_context().tally.print(&printed);
        from_python(answer?)
    });
}

impl Call<'_> {
    /// The file that the first argument names, if the user lets it be run.
    pub(super) fn python_file(&self) -> Outcome<std::sync::Arc<crate::base::Source>> {
        self.require_exec("Python")?;
        Ok(self.host.files.read(&self.path(&self.arg::<String>(0)?))?)
    }

    /// `what` is the kind of code that the call runs of the file that its first argument names.
    pub(super) fn require_exec(&self, what: &str) -> Outcome<()> {
        let path: String = self.arg(0)?;
        if !self.host.allows_exec {
            return mistake(
                format!("`{}` runs the {what} of {path}, which needs `--allow-exec`", self.name()),
                "add `--allow-exec` to the command, or `allow-exec = true` to vyre-script.toml",
            );
        }
        Ok(())
    }
}

fn entries(map: Map, depth: usize) -> Outcome<BTreeMap<String, Value>> {
    map.into_iter().map(|(name, given)| Ok((name.into(), to_python(given.flatten(), depth + 1)?))).collect()
}

fn to_python(given: Dynamic, depth: usize) -> Outcome<Value> {
    Ok(match Number::from_script(&given) {
        Some(Number::Bool(truth)) => Value::Plain(truth.into()),
        Some(Number::Int(int)) => Value::Plain(i64::try_from(int).map_or((int as u64).into(), Into::into)),
        Some(Number::Float(float)) => Value::Float(format!("{float:?}")),
        None if given.is_unit() => Value::Plain(().into()),
        None if given.is_string() => Value::Plain(given.to_string().into()),
        None if given.is::<Type>() => Value::Plain(given.cast::<Type>().python_name().into()),
        None if given.is::<Tensor>() => Value::Tensor(given.cast::<Tensor>().try_into()?),
        None if given.is_map() && depth < MAX_DEPTH => Value::Map(entries(given.cast(), depth)?),
        None if given.is_array() && depth < MAX_DEPTH => {
            let items = given.cast::<Array>().into_iter().map(|item| to_python(item.flatten(), depth + 1));
            Value::List(items.collect::<Outcome<_>>()?)
        }
        None => {
            let fix = format!("pass tensors, numbers and strings, in arrays and maps at most {MAX_DEPTH} deep");
            return mistake(format!("Python cannot be given {}", describe(&given)), fix);
        }
    })
}

fn from_python(given: Value) -> Outcome {
    match given {
        Value::Plain(serde_json::Value::String(text)) => value(text),
        Value::Plain(plain) => {
            Ok(plain.as_bool().map(Dynamic::from).or(plain.as_i64().map(Dynamic::from)).unwrap_or_default())
        }
        Value::Float(text) => value(text.parse().unwrap_or(f64::NAN)),
        Value::Tensor(array) => value(Tensor::try_from(array)?),
        Value::List(items) => items.into_iter().map(from_python).collect(),
        Value::Map(map) => {
            value(map.into_iter().map(|(name, it)| Ok((name.into(), from_python(it)?))).collect::<Outcome<Map>>()?)
        }
    }
}
