//! The call that makes a kernel from a user's file.

use super::{
    descriptor, entry, kernel, last_options, list, named, path,
    values::{extents, quoted},
};
use crate::{
    backend::protocol::Program,
    check::{BackendKernel, Foreign, Form, UnitSource},
    frontend::{
        cuda::CudaFile,
        triton::{TritonKernel, Value},
    },
};
use std::path::Path;

/// Up to its closure or its closing parenthesis, for a script in `folder`.
pub(super) fn opening(source: &UnitSource, name: &str, workgroup: Option<[u32; 3]>, folder: &Path) -> String {
    let workgroup = workgroup.map(|it| entry("workgroup", extents(it)));
    let (function, file, options) = match source {
        UnitSource::Cuda(file) => {
            ("cuda", &file.source, workgroup.into_iter().chain(cuda_options(file, folder)).collect())
        }
        UnitSource::Host(file) => ("host", &file.source, cuda_options(file, folder)),
        UnitSource::Triton(kernel, ..) => ("triton", &kernel.source, triton_options(kernel)),
        UnitSource::Ptx(source) | UnitSource::Rewritten(source, _) => ("ptx", source, Vec::from_iter(workgroup)),
    };
    let options = last_options(options);
    format!("{function}({}, {}{options}", path(&file.path, folder), quoted(name))
}

/// The same for a back end's own program.
pub(super) fn backend_opening(kernel: &BackendKernel, folder: &Path) -> String {
    match (&kernel.program, &kernel.file) {
        (Program::Named { name, arguments }, _) => {
            let argument = |(key, value): (&String, &serde_json::Value)| {
                entry(key, value.as_str().map_or(value.to_string(), quoted))
            };
            format!("backend_kernel({}{}", quoted(name), last_options(arguments.iter().map(argument).collect()))
        }
        (_, file) => format!("backend_file({}", path(file.as_deref().unwrap_or(folder), folder)),
    }
}

fn cuda_options(file: &CudaFile, folder: &Path) -> Vec<String> {
    let listed = |option, items: Vec<String>| (!items.is_empty()).then(|| entry(option, list("[", items, "]")));
    let options = [
        listed("flags", file.flags.words().iter().map(|flag| quoted(flag)).collect()),
        listed("include", file.flags.includes.iter().map(|it| path(it, folder)).collect()),
        file.compiler.map(|it| entry("compiler", quoted(&it.to_string().to_lowercase()))),
        file.database.as_ref().map(|(database, _)| entry("compile_commands", path(database, folder))),
    ];
    options.into_iter().flatten().collect()
}

fn triton_options(kernel: &TritonKernel) -> Vec<String> {
    let constants =
        named("constants", kernel.options.constants.iter().map(|(name, it)| entry(name, constant(it))).collect());
    let numbers = kernel.options.numbers().map(|(name, number)| entry(name, number));
    let architecture = kernel.architecture.map(|it| entry("arch", format!("\"sm_{it}\"")));
    constants.into_iter().chain(numbers).chain(architecture).collect()
}

fn constant(value: &Value) -> String {
    match (value, value.as_float(), value.as_type()) {
        (Value::Bool(truth), ..) => truth.to_string(),
        (Value::Int(int), ..) => int.to_string(),
        (Value::Unsigned(int), ..) => format!("u64({int:#x})"),
        (Value::Text(text), ..) => quoted(text),
        (Value::Tuple(items), ..) => list("[", items.iter().map(constant).collect(), "]"),
        (_, Some(float), _) if float.is_finite() => format!("{float:?}"),
        (_, Some(float), _) => format!("parse_float(\"{float}\")"),
        (.., Some(ty)) => ty.constant_name(),
        _ => "()".into(),
    }
}

/// The lines of its closure, if it has one.
pub(super) fn declarations(foreign: &Foreign) -> Option<Vec<String>> {
    let Form::Declared(structs) = &foreign.layout.form else { return None };
    let declaration = |(index, param): (usize, _)| {
        let opened = "fields(|| { ".repeat(structs.iter().filter(|range| range.start == index).count());
        let closed = " });".repeat(structs.iter().filter(|range| range.end == index + 1).count());
        format!(
            "{opened}{};{closed}",
            descriptor::around(kernel::declaration(param), &foreign.layout.fields[index].descriptor)
        )
    };
    Some(kernel::packed(foreign.signature.params.iter().enumerate().map(declaration)))
}
