//! The functions that a host program adds. They see plain values, and nothing of Rhai.

use crate::{
    check::Failure,
    data::{Tensor, Type},
    script::{
        call::{Api, Call, Outcome, mistake, value},
        convert::{FromScript, describe},
    },
};
use rhai::Dynamic;
use std::{
    panic::{self, AssertUnwindSafe},
    sync::OnceLock,
};

macro_rules! values {
    ($($ty:ident $element:ident,)*) => {
        /// What a script passes to a function of the host's, and what it gets back.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum Value {
            /// Rhai's `()`.
            Nothing,
            /// `true` or `false`.
            Bool(bool),
            /// A whole number.
            Int(i64),
            /// A number written with a point.
            Float(f64),
            /// A string.
            Text(String),
            /// An array.
            Array(Vec<Value>),
            $(#[doc = concat!("A tensor of `", stringify!($ty), "`.")] $ty(Vec<$element>),)*
        }

        impl Value {
            fn of_tensor(tensor: &Tensor) -> Option<Self> {
                match tensor.ty() {
                    $(Type::$ty => Some(Self::$ty(tensor.bytes().as_chunks().0.iter().map(|&bytes| $element::from_le_bytes(bytes)).collect())),)*
                    Type::Bool | Type::F16 | Type::BF16 | Type::F8E4M3 | Type::F8E5M2 => None,
                }
            }

            fn into_script(self) -> Outcome {
                match self {
                    Self::Nothing => value(()),
                    Self::Bool(truth) => value(truth),
                    Self::Int(int) => value(int),
                    Self::Float(float) => value(float),
                    Self::Text(text) => value(text),
                    Self::Array(items) => value(items.into_iter().map(Self::into_script).collect::<Outcome<rhai::Array>>()?),
                    $(Self::$ty(items) => value(Tensor::from_bytes(Type::$ty, items.into_iter().flat_map($element::to_le_bytes).collect::<Vec<u8>>())?),)*
                }
            }
        }
    };
}

values! { U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64, }

impl Value {
    fn of(given: &Dynamic) -> Option<Self> {
        if let Some(items) = Vec::<Dynamic>::from_script(given) {
            return items.iter().map(Self::of).collect::<Option<_>>().map(Self::Array);
        }
        (given.is_unit().then_some(Self::Nothing))
            .or_else(|| bool::from_script(given).map(Self::Bool))
            .or_else(|| i64::from_script(given).map(Self::Int))
            .or_else(|| f64::from_script(given).map(Self::Float))
            .or_else(|| String::from_script(given).map(Self::Text))
            .or_else(|| Self::of_tensor(&Tensor::from_script(given)?))
    }
}

type Body = dyn Fn(&[Value]) -> Result<Value, String> + Send + Sync;

pub struct HostFunction {
    pub usage: String,
    pub about: String,
    pub body: Box<Body>,
}

/// Like the command line, they are the process's.
pub static HOST_FUNCTIONS: OnceLock<Vec<HostFunction>> = OnceLock::new();

/// The built-ins that the first release lacked. A host may have had a function of such a name, so its own wins.
pub const LATER_NAMES: &[&str] = &[
    "F8E4M3",
    "F8E5M2",
    "INF",
    "NAN",
    "alias",
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "autotune_configs",
    "backend_file",
    "backend_kernel",
    "backend_name",
    "broadcast",
    "cases",
    "constant",
    "cumsum",
    "empty",
    "epsilon",
    "fields",
    "host",
    "mean",
    "narrow",
    "normal",
    "pad",
    "permutation",
    "permute",
    "pointer_into",
    "pow",
    "python",
    "reshape",
    "sanitize",
    "shape",
    "surface",
    "take",
    "take_along",
    "tensor_map",
    "texture",
    "triton",
];

/// The built-ins that the host's functions replace.
pub(in crate::script) fn replaced_names() -> Vec<&'static str> {
    let names = HOST_FUNCTIONS.get().into_iter().flatten().filter_map(|function| function.usage.split('(').next());
    names.filter(|name| LATER_NAMES.contains(name)).collect()
}

pub(super) fn bind(api: &mut Api) {
    api.left_out.clear();
    for function in HOST_FUNCTIONS.get().into_iter().flatten() {
        api.about(&function.about);
        api.function(&format!("{} -> ?", function.usage), |call| invoke(function, call));
    }
}

fn invoke(HostFunction { usage, about, body }: &HostFunction, call: &Call) -> Outcome {
    let argument = |given: &Dynamic| match Value::of(given) {
        Some(value) => Ok(value),
        None => mistake(
            format!("`{usage}` cannot take {}", describe(given)),
            "pass numbers, strings, arrays and tensors; for bools and short floats pass `t.bits()` or `t.cast(F32)`",
        ),
    };
    let args = call.args.iter().map(argument).collect::<Outcome<Vec<_>>>()?;
    match panic::catch_unwind(AssertUnwindSafe(|| body(&args))) {
        Ok(Ok(result)) => result.into_script(),
        Ok(Err(why)) => mistake(why, format!("see `{usage}`: {about}")),
        // It goes on as a panic, which no `try` can swallow, but now says whose it is.
        Err(payload) => {
            let message = format!("the Rust function `{usage}` panicked: {}", crate::base::panic_message(&*payload));
            let failure = Failure::mistake(message, "correct that function, or have it return an `Err`");
            panic::resume_unwind(Box::new(failure.at(&call.at())))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LATER_NAMES;
    use std::collections::BTreeSet;

    #[test]
    fn no_name_is_reserved_that_the_first_release_left_free() {
        let entries = Vec::from_iter(crate::script::manual().into_iter().flat_map(|chapter| chapter.entries));
        let names = entries.iter().flat_map(|entry| entry.aliases.iter().map(String::as_str).chain([entry.name()]));
        let reserved: BTreeSet<&str> =
            names.filter(|name| !name.contains("::") && !LATER_NAMES.contains(name)).collect();
        assert_eq!(reserved.len(), 234, "the first release had 234; add each new built-in to `LATER_NAMES`");
    }
}
