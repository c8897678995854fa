//! Finds a kernel in a user's PTX, and holds it to what the script declared.

use super::{Checked, Failure, kernel::Linked};
use crate::{
    base::{Location, Source},
    data::Type,
    ir::{Param, Role, Signature},
    ptx::{
        self, Lint, bytes,
        syntax::{Function, Instruction, Module, Variable},
    },
    sanitize::Finding,
};
use std::sync::Arc;

pub fn lint_ptx(source: &Arc<Source>) -> Lint {
    ptx::parse(source)
        .map_or_else(|error| Lint { errors: vec![error], warnings: Vec::new() }, |module| ptx::lint(&module))
}

/// Moves findings from their instruction to the line that the user wrote.
pub(super) fn relocate(
    mut findings: Vec<Finding>,
    module: &Module,
    place: impl Fn(&Module, &Instruction) -> Location,
) -> Vec<Finding> {
    for at in findings.iter_mut().filter_map(|finding| finding.at.as_mut()) {
        if let Some(instruction) = module.all_instructions().into_iter().find(|instruction| instruction.line == at.line)
        {
            *at = place(module, instruction);
        }
    }
    findings
}

pub(super) fn link(
    source: &Arc<Source>,
    entry: &str,
    signature: &Signature,
    place: impl Fn(&Module, &Instruction) -> Location,
) -> Checked<Linked> {
    let module = ptx::parse(source)?;
    let errors = ptx::lint(&module).errors;
    if !errors.is_empty() {
        return Err(relocate(errors, &module, place).into());
    }
    let entries: Vec<&Function> =
        module.functions.iter().filter(|function| function.is_entry && function.body.is_some()).collect();
    let names: Vec<&str> = entries.iter().map(|function| function.name.as_str()).collect();
    let function = entries[find_symbol("kernel", entry, &names).map_err(|failure| failure.at(&signature.at))?];
    require_agreement(function, signature)?;
    Ok(Linked { entry: function.name.clone(), module })
}

/// The index of the one symbol that is `wanted`, by its own name or by its name in C++.
pub(super) fn find_symbol(what: &str, wanted: &str, symbols: &[&str]) -> Checked<usize> {
    if let Some(index) = symbols.iter().position(|&symbol| symbol == wanted) {
        return Ok(index);
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let demangle = |symbol: &&str| {
        cpp_demangle::Symbol::new(symbol)
            .ok()
            .filter(|_| symbol.starts_with("_Z"))?
            .demangle_with_options(&options)
            .ok()
    };
    let readable: Vec<String> =
        symbols.iter().map(|symbol| demangle(symbol).unwrap_or_else(|| symbol.to_string())).collect();
    let matching: Vec<usize> =
        (0..symbols.len()).filter(|&index| readable[index].replace(' ', "") == wanted.replace(' ', "")).collect();
    match matching[..] {
        [index] => Ok(index),
        [] if symbols.is_empty() => {
            Err(Failure::mistake(format!("the file has no {what} at all"), "check the file's name"))
        }
        [] => Err(Failure::mistake(
            format!("the file has no {what} named `{wanted}`"),
            format!("use one of: {}", readable.join(", ")),
        )),
        _ => Err(Failure::mistake(
            format!("`{wanted}` is overloaded"),
            format!("use a mangled name: {}", symbols.join(", ")),
        )),
    }
}

fn require_agreement(function: &Function, signature: &Signature) -> Checked<()> {
    let agrees = |(param, variable): (&Param, &Variable)| {
        let (is_float, is_untyped) = (variable.ty.starts_with('f'), variable.ty.starts_with('b'));
        match param.role {
            // A C++ bool is one byte, which is the low byte of our word.
            Role::Scalar if param.ty == Type::Bool && param.len == 1 => !is_float && bytes(variable) <= 4,
            Role::Scalar => {
                bytes(variable) == param.bytes() as u64
                    && (is_untyped || param.ty.size() == 2 || is_float == param.ty.is_float())
            }
            _ => bytes(variable) == 8 && !is_float,
        }
    };
    let misfit = signature.params.iter().zip(&function.params).position(|pair| !agrees(pair));
    if misfit.is_some() || signature.params.len() != function.params.len() {
        let declared: Vec<String> = signature.params.iter().map(ToString::to_string).collect();
        let describe = |variable: &Variable| {
            if variable.dimensions.is_empty() {
                format!(".{}", variable.ty)
            } else {
                format!("{} bytes", bytes(variable))
            }
        };
        let taken: Vec<String> = function.params.iter().map(describe).collect();
        let what = misfit.map_or("the number of parameters".into(), |index| format!("parameter {}", index + 1));
        let message = format!(
            "the script and `{}` disagree on {what}\nthe script declares: {}\nthe kernel takes:    {}",
            signature.name,
            declared.join(", "),
            taken.join(", ")
        );
        let at = misfit.map_or(&signature.at, |index| &signature.params[index].at);
        return Err(Failure::mistake(
            message,
            "declare every parameter, in the kernel's order; a pointer is 64 bits, and needs a buffer",
        )
        .at(at));
    }
    for (directive, extents) in &function.directives {
        let padded: Vec<u64> = extents.iter().copied().chain([1, 1, 1]).take(3).collect();
        let broken = match directive.as_str() {
            "reqntid" => padded != signature.workgroup.map(u64::from),
            "maxntid" => {
                signature.threads() as u64 > padded.iter().fold(1, |all: u64, &extent| all.saturating_mul(extent))
            }
            _ => false,
        };
        if broken {
            let message = format!(
                "the workgroup is {:?}, but `{}` was compiled with .{directive} {padded:?}",
                signature.workgroup, signature.name
            );
            return Err(
                Failure::mistake(message, "use the workgroup that the kernel was compiled for").at(&signature.at)
            );
        }
    }
    Ok(())
}

impl Linked {
    /// The PTX name of the `__constant__` or `__device__` variable that `given` bytes are meant to fill.
    pub(super) fn variable(&self, name: &str, given: usize) -> Checked<String> {
        let variables: Vec<&Variable> = self
            .module
            .variables
            .iter()
            .filter(|variable| ["global", "const"].contains(&variable.space.as_str()))
            .collect();
        let names: Vec<&str> = variables.iter().map(|variable| variable.name.as_str()).collect();
        let variable = variables[find_symbol("variable", name, &names)?];
        if bytes(variable) != given as u64 {
            return Err(Failure::mistake(
                format!("`{name}` has {} bytes, but the tensor has {given}", bytes(variable)),
                "give it a tensor of its own size",
            ));
        }
        Ok(variable.name.clone())
    }

    /// Cooperative groups find the grid's barrier through a register that only a cooperative launch sets.
    pub(super) fn needs_cooperative_launch(&self) -> bool {
        self.module.source.text.contains("%envreg")
    }
}
