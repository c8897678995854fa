//! Whether a mismatch goes once the kernel fuses or flushes otherwise.

use super::Disagreement;
use crate::{
    check::{CheckContext, Code, Invocation, Kernel, Path},
    ir::*,
    ptx::{
        Draft,
        isa::{Modifier as M, Opcode},
    },
};
use rustc_hash::FxHashMap;
use std::rc::Rc;

#[derive(Clone, Copy)]
enum Variant {
    Fused,
    Unfused,
    Flushed,
    Unflushed,
}

impl Disagreement<'_> {
    pub(super) fn rounding(&self, context: &mut CheckContext) -> Option<String> {
        let run = self.comparison.run;
        // The reference is varied until it gives the side that it is not on.
        let (path, goal, whose) = match self.path {
            path if path == Path::Reference || !run.is_scripted() => (path, &self.baseline, "what is expected".into()),
            path => (Path::Reference, &self.answer, format!("what {path} gives")),
        };
        let variants = [
            (Variant::Fused, "fusing", "each multiplication and addition as one `fma`"),
            (Variant::Unfused, "fusing", "every product rounded before it is added"),
            (Variant::Flushed, "flushing", "f32 subnormals flushed to zero"),
            (Variant::Unflushed, "flushing", "f32 subnormals kept"),
        ];
        let explains = |&(variant, ..): &(Variant, &str, &str)| {
            let kernels: Vec<_> = run.invocations.iter().map(|step| variant.of(&step.kernel, path, context)).collect();
            let vary = |(step, kernel): (&Invocation, &Option<Rc<Kernel>>)| Invocation {
                kernel: kernel.as_ref().unwrap_or(&step.kernel).clone(),
                ..step.clone()
            };
            let steps: Vec<Invocation> = run.invocations.iter().zip(&kernels).map(vary).collect();
            let outputs = kernels.iter().any(Option::is_some).then(|| self.rerun(&steps, path, context)).flatten();
            let name = &self.comparison.buffer().name;
            let varied = outputs.into_iter().flatten().find(|(output, _)| output == name);
            varied.is_some_and(|(_, varied)| self.comparison.agree(&self.comparison.part.cut(&varied), goal))
        };
        let (_, cause, how) = variants.into_iter().find(explains)?;
        Some(format!("by {cause}; with {how}, {path} gives {whose}"))
    }
}

impl Variant {
    /// `None` if it makes no difference to the kernel.
    fn of(self, kernel: &Kernel, path: Path, context: &mut CheckContext) -> Option<Rc<Kernel>> {
        if let Some(program) = kernel.program() {
            return Some(Rc::new(Kernel::new(Code::Scripted(Validated::new(self.program(program)?).ok()?))));
        }
        let module = &kernel.entry_module(path, context).ok()?.module;
        let changes = Vec::from_iter(
            module.instructions().filter_map(|it| Some((it.span.clone(), self.instruction(&module.draft(it))?))),
        );
        kernel.rewritten((!changes.is_empty()).then(|| module.edited(changes))?, context).ok()
    }

    fn program(self, program: &Program) -> Option<Program> {
        let varied = match self {
            Self::Flushed | Self::Unflushed => {
                let ftz = matches!(self, Self::Flushed);
                return (program.ftz != ftz).then(|| Program { ftz, ..program.clone() });
            }
            Self::Fused => fused(program),
            Self::Unfused => program.edited(|editor, _, action| match action {
                Action::Let(value, Expr::Op(Op::Fma, operands)) => {
                    let product = editor.op(Op::Mul, [operands[0], operands[1]]);
                    editor.push(Action::Let(value, Expr::Op(Op::Add, vec![product, operands[2]])));
                }
                _ => editor.push(action),
            }),
        };
        (varied.value_count > program.value_count).then_some(varied)
    }

    fn instruction(self, old: &Draft) -> Option<String> {
        use Opcode::*;
        let (&ty, words) = old.modifiers.split_last().filter(|(ty, _)| [M::F32, M::F64].contains(ty))?;
        let has = |modifier| words.contains(&modifier);
        let with = |opcode, added: Option<M>| old.spelled(opcode, added.into_iter().chain(old.modifiers.clone()));
        let can_flush = matches!(old.opcode, Add | Sub | Mul | Fma | Div | Min | Max | Sqrt | Rcp | Setp);
        let new = match (self, old.opcode, &old.operands[..]) {
            (Self::Unfused, Fma, [to, a, b, c]) => {
                let (multiply, add) = (
                    with(Mul, None).with_operands(["%unfused", a, b]),
                    with(Add, None).with_operands([to, "%unfused", c]),
                );
                return Some(format!("{{ .reg .{ty} %unfused; {multiply} {add} }}"));
            }
            // The assembler fuses only where no rounding is named.
            (Self::Unfused, Mul, _) if ![M::Rn, M::Rz, M::Rm, M::Rp].into_iter().any(has) => with(Mul, Some(M::Rn)),
            (Self::Flushed, opcode, _) if can_flush && ty == M::F32 && !has(M::Ftz) && !has(M::Sat) => {
                with(opcode, Some(M::Ftz))
            }
            (Self::Unflushed, opcode, _) if ty == M::F32 && has(M::Ftz) => {
                old.spelled(opcode, old.modifiers.iter().copied().filter(|&it| it != M::Ftz))
            }
            _ => return None,
        };
        Some(new.to_string())
    }
}

/// Each sum or difference of a float product is an `fma`.
fn fused(program: &Program) -> Program {
    let (variables, mut products) = (assigned_in(&program.body), FxHashMap::default());
    program.edited(|editor, _, mut action| {
        if let Action::Let(value, Expr::Op(op, operands)) = &mut action
            && value.ty.is_float()
        {
            let side = operands.iter().position(|operand| products.contains_key(operand));
            match (*op, side) {
                // The factors may be variables, which change before the sum.
                (Op::Mul, _) if !variables.contains(&Operand::Value(*value)) => {
                    let factors = [operands[0], operands[1]].map(|factor| editor.define(Expr::Copy(factor)));
                    products.insert(Operand::Value(*value), factors);
                }
                (Op::Add | Op::Sub, Some(side)) => {
                    let ([mut a, b], mut addend) = (products[&operands[side]], operands[1 - side]);
                    if *op == Op::Sub {
                        let negated = if side == 0 { &mut addend } else { &mut a };
                        *negated = editor.op(Op::Neg, [*negated]);
                    }
                    (*op, *operands) = (Op::Fma, vec![a, b, addend]);
                }
                _ => {}
            }
        }
        editor.push(action);
    })
}
