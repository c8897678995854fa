//! A kernel under test, and all the faults that it can be given.

use super::{Mutant, foreign, proof, scripted};
use crate::{
    check::{Binding, CheckContext, Checked, Code, Invocation, Kernel, LaunchOptions, Path},
    ir::*,
};
use std::{collections::BTreeMap, ops::Range, rc::Rc};

/// A line of a script can be in a kernel many times over, and a fault is injected into all of them.
enum Mutation {
    Statements(Vec<scripted::Fault>),
    Instructions(Vec<(Range<usize>, String)>),
    /// After the kernel, this parameter's buffer is filled with zeros, or from that one's.
    Output(usize, Option<usize>),
}

pub(super) struct Subject {
    pub kernel: Rc<Kernel>,
    faults: BTreeMap<Mutant, Mutation>,
}

impl Subject {
    pub fn new(kernel: &Rc<Kernel>, context: &mut CheckContext) -> Checked<Self> {
        let mut faults = BTreeMap::new();
        if let Some(program) = kernel.program() {
            for fault in scripted::faults(program) {
                let mutant = Mutant { at: program.location(fault.span).clone(), what: fault.what.clone() };
                if let Mutation::Statements(all) = faults.entry(mutant).or_insert(Mutation::Statements(Vec::new())) {
                    all.push(fault);
                }
            }
        } else {
            let module = &kernel.entry_module(Path::Emulator, context)?.module;
            for instruction in module.instructions() {
                let Some(at) = &instruction.origin else { continue };
                for (what, text) in foreign::faults(instruction, &module.draft(instruction)) {
                    let mutant = Mutant { at: at.clone(), what };
                    if let Mutation::Instructions(all) =
                        faults.entry(mutant).or_insert(Mutation::Instructions(Vec::new()))
                    {
                        all.push((instruction.span.clone(), text));
                    }
                }
            }
        }
        let params = &kernel.signature().params;
        let is_table = |index| kernel.foreign().is_some_and(|foreign| foreign.layout.is_table(index));
        let is_result =
            |&(index, param): &(usize, &Param)| param.role.is_writable() && param.len > 0 && !is_table(index);
        for (index, output) in params.iter().enumerate().filter(is_result) {
            let mutant = |what: String| Mutant { at: output.at.clone(), what: format!("`{}` is {what}", output.name) };
            faults.insert(mutant("all zeros".into()), Mutation::Output(index, None));
            if let Some(input) = params
                .iter()
                .position(|input| input.role == Role::Input && (input.ty, input.len) == (output.ty, output.len))
            {
                faults.insert(
                    mutant(format!("a copy of `{}`", params[input].name)),
                    Mutation::Output(index, Some(input)),
                );
            }
        }
        Ok(Self { kernel: kernel.clone(), faults })
    }

    pub fn mutants(&self) -> impl Iterator<Item = &Mutant> {
        self.faults.keys()
    }

    pub fn has(&self, mutant: &Mutant) -> bool {
        self.faults.contains_key(mutant)
    }

    /// Whether the fault is in the kernel's code, and not a launch after it.
    pub fn has_within(&self, mutant: &Mutant) -> bool {
        self.faults.get(mutant).is_some_and(|mutation| !matches!(mutation, Mutation::Output(..)))
    }

    /// The kernel with the fault in it. Fails if that is not a valid kernel.
    pub fn mutated(&self, mutant: &Mutant, context: &mut CheckContext) -> Checked<Rc<Kernel>> {
        let code = match (self.faults.get(mutant), self.kernel.program()) {
            (Some(Mutation::Statements(faults)), Some(program)) => {
                Code::Scripted(scripted::mutated(program, &Vec::from_iter(faults))?)
            }
            (Some(Mutation::Instructions(changes)), _) => {
                let linked = self.kernel.entry_module(Path::Emulator, context)?;
                let kernel = self.kernel.rewritten(linked.module.edited(changes.iter().cloned()), context)?;
                kernel.emulated(Path::Emulator, context)?;
                return Ok(kernel);
            }
            _ => return Ok(self.kernel.clone()),
        };
        Ok(Rc::new(Kernel::new(code)))
    }

    /// The launch that overwrites an output of `launch`, if that is the fault.
    pub fn overwriting_launch(&self, mutant: &Mutant, launch: &Invocation) -> Checked<Option<Invocation>> {
        let Some(&Mutation::Output(output, input)) = self.faults.get(mutant) else { return Ok(None) };
        let signature = self.kernel.signature();
        let mut editor = Editor::new(Signature {
            name: "spoil".into(),
            workgroup: [256, 1, 1],
            params: Vec::new(),
            at: signature.at.clone(),
        });
        let (index, mut bindings) = (editor.define(Expr::Position(Position::Gid, 0)), BTreeMap::new());
        let mut element = |own: &str, role, param: &Param| {
            let buffer =
                if let Some(Binding::Named(name)) = launch.bindings.get(&param.name) { name } else { &param.name };
            bindings.insert(own.into(), Binding::Named(buffer.clone()));
            Element { memory: Memory::Buffer(editor.declare(own, role, param.ty, param.len)), index }
        };
        let target = &signature.params[output];
        let (to, from) = (
            element("to", Role::Inout, target),
            input.map(|input| element("from", Role::Input, &signature.params[input])),
        );
        let is_inside = editor.op(Op::Lt, [index, Operand::word(target.len)]);
        editor.when(is_inside, |editor| {
            let source = from.map_or(Operand::of(target.ty, 0), |from| editor.define(Expr::Load(from)));
            editor.push(Action::Store(to, source));
        });
        let kernel = Rc::new(Kernel::new(Code::Scripted(editor.finish()?)));
        Ok(Some(Invocation { kernel, bindings, options: LaunchOptions::default(), at: launch.at.clone() }))
    }

    /// Why the mutant is the same kernel in a launch of `grid`, if that can be proved.
    pub fn equivalence(&self, mutant: &Mutant, grid: [u32; 3], context: &mut CheckContext) -> Option<&'static str> {
        let program = self.kernel.program()?;
        match self.faults.get(mutant)? {
            Mutation::Statements(faults) => {
                faults.iter().try_fold("", |_, fault| proof::equivalence(program, grid, fault, context))
            }
            Mutation::Output(to, Some(from)) => {
                proof::only_copies(program, *from, *to).then_some("the kernel is a copy")
            }
            Mutation::Output(_, None) | Mutation::Instructions(_) => None,
        }
    }
}
