//! A launch at another size. What depends on the size is guessed, so the caller must test the result.

use crate::{
    check::{Binding, Checked, Code, Failure, Foreign, Invocation, Kernel},
    data::{Number, Scalar, Tensor},
    ir::*,
    lanes::WARP,
};
use std::{ops::Range, rc::Rc};

/// How the launch's threads are fitted to the new size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    /// The grid changes, and so does every constant or parameter that equals the old size.
    Grid,
    /// One workgroup with a thread for each row. Those constants and parameters change only `with_bounds`.
    Workgroup { with_bounds: bool },
    /// One thread, which keeps the position that it had.
    Pinned,
}

/// Of `size` rows, only `rows` remain. Every buffer whose length is a multiple of `size` has such rows.
#[derive(Clone)]
pub(super) struct Resize {
    pub size: usize,
    pub rows: Range<usize>,
    pub fit: Fit,
}

impl Resize {
    /// The elements that remain of a buffer, if it has rows.
    pub fn elements(&self, len: usize) -> Option<Range<usize>> {
        (len > 0 && len.is_multiple_of(self.size))
            .then(|| self.rows.start * (len / self.size)..self.rows.end * (len / self.size))
    }

    /// Rows past the end are left to the caller to supply.
    pub fn tensor(&self, tensor: &Tensor) -> Tensor {
        self.elements(tensor.len())
            .filter(|kept| kept.end <= tensor.len())
            .map_or_else(|| tensor.clone(), |kept| tensor.slice(kept))
    }

    fn bound(&self, bound: Scalar) -> Scalar {
        let moves = matches!(self.fit, Fit::Grid | Fit::Workgroup { with_bounds: true });
        let is_size = moves && bound.ty.is_int() && bound.int() == self.size as i128;
        Scalar::new(bound.ty, Number::Int(self.rows.len() as i128)).ok().filter(|_| is_size).unwrap_or(bound)
    }

    pub fn invocation(&self, original: &Invocation) -> Checked<Invocation> {
        let mut resized = Invocation { kernel: self.kernel(&original.kernel)?, ..original.clone() };
        let signature = original.kernel.signature();
        for param in &signature.params {
            if let Some(Binding::Data(data)) = resized.bindings.get_mut(&param.name) {
                *data = match param.role {
                    Role::Scalar if data.len() == 1 => Tensor::from_bits(data.ty(), &[self.bound(data.at(0)).bits])?,
                    Role::Scalar => continue,
                    _ => self.tensor(data),
                };
            }
        }
        let groups = |groups: u32, threads: u32| {
            let rows_each = match groups as usize {
                groups if groups == self.size.div_ceil(threads as usize) && (groups > 1 || threads > 1) => {
                    threads as usize
                }
                groups if groups > 1 && self.size.is_multiple_of(groups) => self.size / groups,
                _ => return groups,
            };
            self.rows.len().div_ceil(rows_each) as u32
        };
        resized.options.grid = match self.fit {
            Fit::Workgroup { .. } | Fit::Pinned if original.kernel.program().is_some() => Some([1; 3]),
            _ => original.options.grid.map(|grid| [0, 1, 2].map(|axis| groups(grid[axis], signature.workgroup[axis]))),
        };
        Ok(resized)
    }

    pub fn kernel(&self, original: &Kernel) -> Checked<Rc<Kernel>> {
        let mut signature = original.signature().clone();
        for (index, param) in signature.params.iter_mut().enumerate() {
            if param.role != Role::Scalar && !original.is_table(index) {
                param.len = self.elements(param.len).map_or(param.len, |kept| kept.len());
            }
        }
        let code = match &original.code {
            Code::Foreign(foreign) => Code::Foreign(Foreign { signature, ..foreign.clone() }),
            Code::Backend(_) => {
                return Err(Failure::mistake("a back end's own program cannot be resized", "use a scripted kernel"));
            }
            Code::Scripted(program) => {
                if self.fit != Fit::Grid {
                    signature.workgroup = [self.rows.len() as u32, 1, 1];
                }
                let edited = if self.fit == Fit::Pinned { self.pinned(program) } else { self.with_bounds(program) };
                Code::Scripted(Validated::new(Program { signature, ..edited })?)
            }
        };
        Ok(Rc::new(Kernel::new(code)))
    }

    fn with_bounds(&self, program: &Program) -> Program {
        program.edited(|editor, _, mut action| {
            if let Action::Let(_, Expr::Op(Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Rem, operands)) = &mut action
                && operands[0].ty().size() >= 4
            {
                for operand in operands {
                    if let Operand::Const(bound) = operand {
                        *bound = self.bound(*bound);
                    }
                }
            }
            editor.push(action);
        })
    }

    fn pinned(&self, program: &Program) -> Program {
        let (thread, threads) = (self.rows.start, program.signature.workgroup[0] as usize);
        program.edited(|editor, _, mut action| {
            if let Action::Let(_, expr) = &mut action {
                let fixed = |number| Expr::Copy(Operand::word(number));
                match expr {
                    Expr::Position(Position::Gid, 0) => *expr = fixed(thread),
                    Expr::Position(Position::Lid, 0) => *expr = fixed(thread % threads),
                    Expr::Position(Position::GroupId, 0) => *expr = fixed(thread / threads),
                    Expr::Position(Position::GroupSize, 0) => *expr = fixed(threads),
                    Expr::Position(Position::GroupCount, 0) => *expr = fixed(self.size.div_ceil(threads)),
                    Expr::LaneId => *expr = fixed(thread % threads % WARP),
                    _ => {}
                }
            }
            let is_in_buffer = |element: &&mut Element| matches!(element.memory, Memory::Buffer(_));
            for element in action.elements_mut().into_iter().filter(is_in_buffer) {
                if let Some(kept) = self.elements(program.memory(element.memory).len).filter(|kept| kept.start > 0) {
                    element.index =
                        editor.op(Op::Sub, [element.index, Operand::of(element.index.ty(), kept.start as u64)]);
                }
            }
            editor.push(action);
        })
    }
}
