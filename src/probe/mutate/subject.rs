//! A kernel under test, and all the faults that it can be given.

use super::{Mutant, foreign, proof, scripted};
use crate::{
    check::{Binding, Checked, Checker, Code, Invocation, Kernel, LaunchOptions, Path},
    ir::*,
};
use std::{collections::BTreeMap, ops::Range, rc::Rc};

/// A line of a script can be in a kernel many times over, and a fault is planted in all of them.
enum Planting {
    Statements(Vec<scripted::Fault>),
    Instructions(Vec<(Range<usize>, String)>),
    /// After the kernel, this parameter's buffer is filled with zeros, or from that one's.
    Output(usize, Option<usize>),
}

pub(super) struct Subject {
    pub kernel: Rc<Kernel>,
    faults: BTreeMap<Mutant, Planting>,
}

impl Subject {
    pub fn new(kernel: &Rc<Kernel>, checker: &mut Checker) -> Checked<Self> {
        let mut faults = BTreeMap::new();
        if let Some(program) = kernel.program() {
            for fault in scripted::faults(program) {
                let mutant = Mutant { at: program.location(fault.span).clone(), what: fault.what.clone() };
                if let Planting::Statements(all) = faults.entry(mutant).or_insert(Planting::Statements(Vec::new())) {
                    all.push(fault);
                }
            }
        } else {
            let module = &kernel.linked(Path::Emulator, checker)?.module;
            for instruction in module.instructions() {
                let Some(at) = &instruction.origin else { continue };
                for (what, text) in foreign::faults(instruction, &module.draft(instruction)) {
                    let mutant = Mutant { at: at.clone(), what };
                    if let Planting::Instructions(all) =
                        faults.entry(mutant).or_insert(Planting::Instructions(Vec::new()))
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
            faults.insert(mutant("all zeros".into()), Planting::Output(index, None));
            if let Some(input) = params
                .iter()
                .position(|input| input.role == Role::Input && (input.ty, input.len) == (output.ty, output.len))
            {
                faults.insert(
                    mutant(format!("a copy of `{}`", params[input].name)),
                    Planting::Output(index, Some(input)),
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
        self.faults.get(mutant).is_some_and(|planting| !matches!(planting, Planting::Output(..)))
    }

    /// The kernel with the fault in it. Fails if that is not a valid kernel.
    pub fn mutated(&self, mutant: &Mutant, checker: &mut Checker) -> Checked<Rc<Kernel>> {
        let code = match (self.faults.get(mutant), self.kernel.program()) {
            (Some(Planting::Statements(faults)), Some(program)) => {
                Code::Scripted(scripted::planted(program, &Vec::from_iter(faults))?)
            }
            (Some(Planting::Instructions(changes)), _) => {
                let linked = self.kernel.linked(Path::Emulator, checker)?;
                let kernel = self.kernel.rewritten(linked.module.edited(changes.iter().cloned()), checker)?;
                kernel.emulated(Path::Emulator, checker)?;
                return Ok(kernel);
            }
            _ => return Ok(self.kernel.clone()),
        };
        Ok(Rc::new(Kernel::new(code)))
    }

    /// The launch that spoils an output of `launch`, if that is the fault.
    pub fn aftermath(&self, mutant: &Mutant, launch: &Invocation) -> Checked<Option<Invocation>> {
        let Some(&Planting::Output(output, input)) = self.faults.get(mutant) else { return Ok(None) };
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
    pub fn equivalence(&self, mutant: &Mutant, grid: [u32; 3], checker: &mut Checker) -> Option<&'static str> {
        let program = self.kernel.program()?;
        match self.faults.get(mutant)? {
            Planting::Statements(faults) => {
                faults.iter().try_fold("", |_, fault| proof::equivalence(program, grid, fault, checker))
            }
            Planting::Output(to, Some(from)) => {
                proof::only_copies(program, *from, *to).then_some("the kernel is a copy")
            }
            Planting::Output(_, None) | Planting::Instructions(_) => None,
        }
    }
}
