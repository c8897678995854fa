//! A first suite for a user's kernel. Its sizes are guesses, and its expected values are left to the user.

use super::{
    INDENT, entry, foreign, list, map, path,
    values::{extents, key, quoted},
};
use crate::{
    check::UnitSource,
    data::Type,
    frontend::{
        Interface, Shape,
        triton::{Description, Parameter, Usage},
    },
};
use std::path::Path;

/// How many items an array of pointers or of structs gets.
const TABLE_LEN: usize = 2;
/// A pointer that lies behind this many others is left null.
const MAX_DEPTH: usize = 2;
/// No source tells a map's layout, so this is the commonest.
const TENSOR_MAP: &str = "tensor_map(zeros(F16, [256, 256]), #{ box: [64, 64], swizzle: 128 })";
/// How a Triton parameter's name tells that it is a float.
const FLOAT_WORDS: [&str; 6] = ["eps", "scale", "alpha", "beta", "temperature", "dropout"];

/// The sizes of a launch, which no source tells.
#[derive(Clone, Copy)]
pub struct Guess {
    /// The value of every integer parameter.
    pub size: usize,
    /// The length of every buffer.
    pub len: usize,
    pub workgroup: [u32; 3],
    pub shared_bytes: usize,
}

impl Guess {
    /// In terms of the length `n`, so that a test of another length needs no other change.
    fn size_in_script(self) -> String {
        if self.size == self.len { "n".into() } else { self.size.to_string() }
    }
}

pub enum Starter<'a> {
    Cuda { source: &'a UnitSource, name: &'a str, interface: &'a Interface },
    Triton { file: &'a Path, name: &'a str, description: &'a Description, is_tuned: bool },
}

#[derive(Default)]
struct Values {
    /// The names of the buffers that the kernel may write, with their types.
    writable: Vec<(String, Type)>,
}

impl Starter<'_> {
    /// The suite, for a file in `folder`. Its first test is the one that runs as it is.
    pub fn write(&self, guess: Guess, folder: &Path) -> String {
        let (mut values, mut options) = (Values::default(), vec![entry("grid", 1)]);
        let (name, kernel, given, axis) = match *self {
            Self::Cuda { source, name, interface } => {
                options.push(entry("workgroup", extents(guess.workgroup)));
                options.extend((guess.shared_bytes > 0).then(|| entry("shared_bytes", guess.shared_bytes)));
                let given = interface.params.iter().filter(|param| !interface.is_empty(param.ty)).map(|param| {
                    let value = values.cuda(interface, param.ty, &param.name, guess, 0);
                    let comment = interface.declaration(param).replace(char::is_control, " ");
                    format!("{}: {value}, // {comment}", key(&param.name))
                });
                (name, foreign::opening(source, name, None, folder) + ")", given.collect::<Vec<_>>(), None)
            }
            Self::Triton { file, name, description, is_tuned } => {
                let wanted = description.params.iter().filter(|param| !param.is_optional && !param.is_tuned);
                let given = wanted.map(|param| format!("{}: {},", key(&param.name), values.triton(param, guess)));
                let function = format!("{}, {}", path(file, folder), quoted(name));
                let kernel = format!("triton({function}{})", if is_tuned { ", config" } else { "" });
                (name, kernel, given.collect(), is_tuned.then(|| format!("autotune_configs({function})")))
            }
        };
        let given: String =
            given.iter().flat_map(|text| text.lines()).map(|line| format!("{INDENT}{INDENT}{line}\n")).collect();
        let expected =
            values.writable.iter().map(|(name, ty)| entry(name, format!("full({}, n, 9)", ty.constant_name())));
        let (expected, options, len) =
            (map(expected.collect()).replace('\n', &format!("\n{INDENT}")), map(options), guess.len);
        let (parameter, argument) = if axis.is_some() { (", config", ", c.config") } else { ("", "") };
        let declare = |what: &str| match &axis {
            Some(_) => format!("matrix({}, #{{ config: configs }}, |c| {{", quoted(&format!("{name} {what}"))),
            None => format!("test({}, || {{", quoted(&format!("{name} {what}"))),
        };
        let configs = axis.as_ref().map(|axis| format!("let configs = {axis};\n")).unwrap_or_default();
        format!(
            "// The sizes, the grid and any `shared_bytes` are guesses, which can hide a fault or cause one. Put in the real\n\
             // launch, with several workgroups and a size that the workgroup does not divide.\n\
             fn inputs(n) {{\n    #{{\n{given}    }}\n}}\n\n\
             fn run(given{parameter}) {{\n    let kernel = {kernel};\n    launch(kernel, given, {options})\n}}\n\n{configs}\
             {}\n    sanitize(run(inputs({len}){argument}));\n}});\n\n\
             {}\n    skip(\"replace the placeholders below with the expected values, and remove this line\");\n    \
             let n = {len};\n    let given = inputs(n);\n    \
             // Work these out from `given`, and leave out the buffers that the kernel only reads.\n    \
             let expected = {expected};\n    check(run(given{argument}), #{{ expect: expected }});\n}});\n",
            declare("passes the sanitizer"),
            declare("gives the expected values"),
        )
    }
}

impl Values {
    /// Integers are zeros, as a kernel may use them as indices.
    fn buffer(&mut self, name: &str, ty: Type, is_const: bool) -> String {
        self.writable.extend((!is_const).then(|| (name.into(), ty)));
        let constant = ty.constant_name();
        if ty.is_float() { format!("random({constant}, n, -1.0, 1.0)") } else { format!("zeros({constant}, n)") }
    }

    fn cuda(&mut self, interface: &Interface, ty: usize, name: &str, guess: Guess, depth: usize) -> String {
        let mut items = |of: usize, len: usize, depth| {
            let items = (0..len).map(|index| self.cuda(interface, of, &format!("{name}[{index}]"), guess, depth));
            list("[", items.collect(), "]")
        };
        match &interface.get(ty).shape {
            Shape::Pointer { to, .. } if interface.is_tensor_map(*to) => TENSOR_MAP.into(),
            _ if interface.is_tensor_map(ty) => TENSOR_MAP.into(),
            Shape::Number(Type::Bool) => "false".into(),
            Shape::Number(number) if number.is_float() => "1.0".into(),
            Shape::Number(number) if number.size() > 1 => guess.size_in_script(),
            Shape::Number(_) | Shape::Char => "1".into(),
            Shape::Enum(names) => names.first().map_or("0".into(), |(name, _)| quoted(name)),
            Shape::Array { of, len } => items(*of, (*len).min(8), depth),
            Shape::Pointer { .. } if depth >= MAX_DEPTH => "()".into(),
            Shape::Pointer { to, .. } if interface.holds_pointer(*to) => items(*to, TABLE_LEN, depth + 1),
            Shape::Pointer { to, is_const } => {
                self.buffer(name, interface.element_types(*to).map_or(Type::U8, |types| types[0]), *is_const)
            }
            Shape::Struct(members) => {
                let (mut fields, mut end) = (Vec::new(), 0);
                for member in members.iter().filter(|member| !interface.is_empty(member.ty)) {
                    let inner = interface.get(member.ty);
                    // Of a union, only the first member is given.
                    if member.offset >= end && !matches!(inner.shape, Shape::Opaque | Shape::Unsupported(_)) {
                        let value = self.cuda(interface, member.ty, &format!("{name}.{}", member.name), guess, depth);
                        fields.push(entry(&member.name, value));
                        end = member.offset + inner.size;
                    }
                }
                map(fields)
            }
            Shape::Opaque | Shape::Unsupported(_) => format!("zeros(U8, {})", interface.get(ty).size),
        }
    }

    fn triton(&mut self, param: &Parameter, guess: Guess) -> String {
        match param.usage {
            Usage::Pointer if !param.is_constexpr => self.buffer(&param.name, Type::F32, param.is_const),
            Usage::Flag => "false".into(),
            Usage::Dtype => "F32".into(),
            _ if FLOAT_WORDS.iter().any(|word| param.name.to_lowercase().contains(word)) => "0.5".into(),
            _ if param.is_constexpr => guess.size.to_string(),
            _ => guess.size_in_script(),
        }
    }
}
