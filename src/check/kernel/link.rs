//! Finds a kernel in its PTX, and checks it against what the script declared.

use super::layout::{self, Declared, Field, Form, Layout};
use crate::{
    base::Source,
    check::{Checked, Failure},
    data::Type,
    frontend::symbols,
    ir::{Param, Role, Signature},
    ptx::{
        self, Lint, Module, Symbol, Variable,
        isa::{Class, Directive, Effect, StateSpace},
        syntax,
    },
};
use itertools::Itertools;
use std::sync::Arc;

/// Valid PTX. It has only the functions that its entry can reach.
pub struct EntryModule {
    pub module: Module,
    pub entry: String,
}

pub fn lint_ptx(source: &Arc<Source>) -> Lint {
    ptx::parse(source)
        .map_or_else(|error| Lint { errors: vec![error], warnings: Vec::new() }, |it| ptx::lint(&it, &|_, _| None))
}

/// Keeps only one kernel and what it reaches, and gives its symbol. `name` is that symbol, or its name in C++.
pub(super) fn select_kernel(module: &mut syntax::Module, name: &str) -> Checked<String> {
    let kernels = module.functions.iter().filter(|function| function.is_entry && function.body.is_some());
    let names: Vec<&str> = kernels.map(|function| function.name.as_str()).collect();
    let entry = names[symbols::find("kernel", name, &names)?].to_owned();
    module.keep_only(&entry);
    Ok(entry)
}

impl EntryModule {
    fn entry_index(&self) -> usize {
        self.module.functions.iter().position(|function| function.name == self.entry).unwrap_or_default()
    }

    pub(in crate::check) fn decode(&self, locals: &[ptx::emulator::LocalVariable]) -> Checked<ptx::emulator::Kernel> {
        Ok(ptx::emulator::Kernel::new(&self.module, self.entry_index(), locals)?)
    }

    /// A debug build reaches local memory by generic addresses.
    pub(super) fn loads_local_memory(&self) -> bool {
        let has_frame = self.module.variables.iter().any(|variable| variable.space == StateSpace::Local);
        let is_elsewhere = |it: &ptx::Instruction| {
            [StateSpace::Global, StateSpace::Shared, StateSpace::Const, StateSpace::Param]
                .into_iter()
                .any(|space| it.is_in(space))
        };
        has_frame && self.module.instructions().any(|it| it.effect == Effect::Load && !is_elsewhere(it))
    }

    fn params(&self) -> Vec<&Variable> {
        self.module.functions[self.entry_index()].params.iter().map(|&id| &self.module[id]).collect()
    }

    /// The bytes in each parameter of the entry.
    pub fn param_sizes(&self) -> Vec<usize> {
        self.params().iter().map(|param| param.bytes() as usize).collect()
    }

    /// The extents that a directive of the entry gives.
    pub fn extents(&self, directive: Directive) -> Option<[u32; 3]> {
        self.module.functions[self.entry_index()].extents(directive)
    }

    /// The cluster of a launch that asks for `given`, if it has one.
    pub(in crate::check) fn cluster(&self, given: Option<[u32; 3]>) -> Checked<Option<[u32; 3]>> {
        let (required, most) = (self.extents(Directive::Reqnctapercluster), self.extents(Directive::Maxclusterrank));
        let (message, fix) = match (given.or(required), required, most) {
            (Some(given), Some(required), _) if given != required => (
                format!("the cluster is {given:?}, but the kernel was compiled for {required:?}"),
                "leave out `cluster`",
            ),
            (Some(given), _, Some([most, ..]))
                if given.iter().map(|&it| u128::from(it)).product::<u128>() > most.into() =>
            {
                (
                    format!("the cluster is {given:?}, but the kernel allows {most} workgroups in one"),
                    "use a smaller `cluster`",
                )
            }
            (None, ..) if self.extents(Directive::Explicitcluster).is_some() => {
                ("the kernel must be launched in clusters".into(), "give `launch` the option `cluster`")
            }
            (cluster, ..) => return Ok(cluster),
        };
        Err(Failure::mistake(message, fix))
    }

    pub(in crate::check) fn require_agreement(&self, signature: &Signature, layout: &Layout) -> Checked<()> {
        if let Form::Declared(structs) = &layout.form {
            self.require_parameters(
                signature,
                &layout.fields,
                &layout::arguments(&signature.params, &layout.fields, structs),
            )?;
        }
        let most =
            |extents: [u32; 3]| extents.iter().fold(1, |all: usize, &extent| all.saturating_mul(extent as usize));
        let broken = match (self.extents(Directive::Reqntid), self.extents(Directive::Maxntid)) {
            (Some(required), _) if required != signature.workgroup => ("reqntid", required),
            (_, Some(limit)) if signature.threads() > most(limit) => ("maxntid", limit),
            _ => return Ok(()),
        };
        let ((directive, extents), Signature { workgroup, name, at, .. }) = (broken, signature);
        let message =
            format!("the workgroup is {workgroup:?}, but `{name}` was compiled with .{directive} {extents:?}");
        Err(Failure::mistake(message, "use the workgroup that the kernel was compiled for").at(at))
    }

    fn require_parameters(&self, signature: &Signature, fields: &[Field], declared: &[Declared]) -> Checked<()> {
        let agrees = |(declared, variable): (&Declared, &Variable)| match *declared {
            Declared::Single(index) => agrees(&signature.params[index], &fields[index], variable),
            // `alignas` pads a struct further than its fields do.
            Declared::Struct { size, .. } => {
                (size as u64).next_multiple_of(variable.align.unwrap_or(1).max(1)) == variable.bytes()
            }
        };
        let misfit = declared.iter().zip(self.params()).position(|pair| !agrees(pair));
        if misfit.is_none() && declared.len() == self.params().len() {
            return Ok(());
        }
        let ours = |declared: &Declared| match declared {
            Declared::Single(index) => signature.params[*index].to_string(),
            Declared::Struct { size, .. } => format!("fields of {size} bytes"),
        };
        let theirs = |it: &Variable| {
            if it.dimensions.is_empty() { format!(".{}", it.ty) } else { format!("{} bytes", it.bytes()) }
        };
        let (ours, theirs) = (declared.iter().map(ours).join(", "), self.params().into_iter().map(theirs).join(", "));
        let what = misfit.map_or("the number of parameters".into(), |index| format!("parameter {}", index + 1));
        let lists = format!("the script declares: {ours}\nthe kernel takes:    {theirs}");
        let message = format!("the script and `{}` disagree on {what}\n{lists}", signature.name);
        let at = misfit.map_or(&signature.at, |index| match &declared[index] {
            Declared::Single(first) | Declared::Struct { params: std::ops::Range { start: first, .. }, .. } => {
                &signature.params[*first].at
            }
        });
        let fix = match self.params().iter().any(|variable| !variable.dimensions.is_empty()) {
            true => {
                "declare every parameter, in the kernel's order, a struct's fields within `fields(|| { … })`, and a tensor map as `tensor_map(input(…), #{ … })`"
            }
            false => "declare every parameter, in the kernel's order; a pointer is 64 bits, and needs a buffer",
        };
        Err(Failure::mistake(message, fix).at(at))
    }

    /// The PTX name of the `__constant__` or `__device__` variable that `given` bytes are meant to fill.
    pub(in crate::check) fn variable(&self, name: &str, given: usize) -> Checked<String> {
        let is_global = |variable: &&Variable| [StateSpace::Global, StateSpace::Const].contains(&variable.space);
        let variables = Vec::from_iter(self.module.variables.iter().filter(is_global));
        let names: Vec<&str> = variables.iter().map(|variable| variable.name.as_str()).collect();
        let variable = variables[symbols::find("variable", name, &names)?];
        if variable.bytes() != given as u64 {
            let message = format!("`{name}` has {} bytes, but the tensor has {given}", variable.bytes());
            return Err(Failure::mistake(message, "give it a tensor of its own size"));
        }
        Ok(variable.name.clone())
    }

    fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.module.instructions().flat_map(ptx::Instruction::symbols)
    }

    pub(in crate::check) fn needs_cooperative_launch(&self) -> bool {
        self.module.instructions().any(ptx::Instruction::finds_grid_barrier)
    }

    /// The `__constant__` variables that it uses, and that only the host can give a value.
    pub(in crate::check) fn blank_constants(&self) -> impl Iterator<Item = &Variable> {
        let used = self.symbols().filter_map(|symbol| self.module.variable_in(StateSpace::Const, symbol));
        used.filter(|it| it.initial.is_empty()).unique_by(|it| &it.name)
    }

    pub fn has_dynamic_shared_memory(&self) -> bool {
        self.symbols().any(|symbol| self.module.variable_in(StateSpace::Shared, symbol).is_some_and(|it| it.is_extern))
    }
}

fn agrees(param: &Param, field: &Field, variable: &Variable) -> bool {
    let (is_float, is_untyped) = (variable.ty.class() == Class::Float, variable.ty.class() == Class::Bits);
    match param.role {
        // A C++ bool is one byte, which is the low byte of our word.
        Role::Scalar if param.ty == Type::Bool && param.len == 1 => !is_float && variable.bytes() <= 4,
        Role::Scalar => {
            variable.bytes() == param.bytes() as u64
                && (is_untyped || param.ty.size() == 2 || is_float == param.ty.is_float())
        }
        _ => variable.bytes() == field.descriptor.bytes() as u64 && !is_float,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kernel_that_reaches_a_grid_barrier_is_launched_as_cooperative() {
        let text = ".version 8.0 .target sm_80 .address_size 64 .func meet() { .reg .b32 r; mov.u32 r, %envreg1; ret; } \
                    .entry together() { call meet; ret; } .entry alone() { ret; }";
        let linked = |name| {
            let mut syntax = ptx::parse(&Source::new("k.ptx", text)).unwrap();
            let entry = select_kernel(&mut syntax, name).unwrap();
            EntryModule { module: ptx::validate(&syntax, &|_, _| None).unwrap(), entry }
        };
        assert!(linked("together").needs_cooperative_launch() && !linked("alone").needs_cooperative_launch());
    }
}
